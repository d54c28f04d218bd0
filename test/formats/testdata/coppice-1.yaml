format: 1
registry:
  push: registry.example.net/coppice
  pull: mirror.example.net/coppice
  username: operator
  password: made-up
  plain_http: true
  direct: true
  git:
    url: http://git.example.net/releases.git
    branch_prefix: sites/brest
    username: operator
    password: made-up-too
    plain_http: true
kind:
  name: brest
  pod_subnet: 100.101.0.0/16
  service_subnet: 100.97.0.0/16
  image: kindest/node:v1.34.3
locked: [management-cluster/control-plane, edge]
