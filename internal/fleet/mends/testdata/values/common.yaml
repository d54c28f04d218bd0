# What every combination has: as many values that reach a machine as they share.
cluster_virtual_ip: 192.0.2.2
proxies:
  http_proxy: http://proxy.example.net:3128
  https_proxy: http://proxy.example.net:3128
  no_proxy: .example.net
ntp:
  enabled: true
  servers: [ntp.example.net, 192.0.2.123]
registry_mirrors:
  hosts_config:
    docker.io:
      - mirror_url: https://mirror.example.net/v2/docker
        registry_settings: {override_path: true}
      - mirror_url: http://spare.example.net:5000
        is_default_mirror: true
cluster:
  k8s_version: v1.34.3
  cluster_api_cert_extra_SANs: [api.example.net]
  nodeDeletionTimeout: 5m
  kubelet_extra_args: {v: 2}
  additional_files:
    /etc/motd: {content: "Welcome\n", permissions: "0644"}
    token:
      path: /etc/agent/token
      content: https://agent:example-password@agent.example.net
  additional_commands:
    pre_bootstrap_commands: [echo before]
    post_bootstrap_commands: [echo after]
  machine_deployments:
    md0:
      replicas: 2
      metadata:
        labels: {node-role.kubernetes.io/worker: ""}
      additional_commands:
        pre_bootstrap_commands: [echo worker]
