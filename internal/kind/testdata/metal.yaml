apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: coppice
networking:
  podSubnet: 100.100.0.0/16
  serviceSubnet: 100.96.0.0/16
nodes:
- extraPortMappings:
  - containerPort: 443
    hostPort: 443
    listenAddress: 192.0.2.5
    protocol: TCP
  - containerPort: 6180
    hostPort: 6180
    listenAddress: 192.0.2.5
    protocol: TCP
  - containerPort: 6185
    hostPort: 6185
    listenAddress: 192.0.2.5
    protocol: TCP
  - containerPort: 6385
    hostPort: 6385
    listenAddress: 192.0.2.5
    protocol: TCP
  labels:
    coppice.dev/bootstrap: "true"
  role: control-plane
