cluster: edge
context: workload
format: 1
namespace: edge
units:
  app:
    dependsOn:
    - name: flux-system
    interval: 1h0m0s
    path: ./units/app
    prune: true
    sourceRef:
      kind: ""
      name: ""
  flux-system:
    interval: 0s
    path: ./units/flux-system
    prune: false
    sourceRef:
      kind: ""
      name: ""
