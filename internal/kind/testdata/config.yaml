apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: coppice
networking:
  podSubnet: 100.100.0.0/16
  serviceSubnet: 100.96.0.0/16
nodes:
- extraMounts:
  - containerPath: /var/run/docker.sock
    hostPath: /run/example/docker.sock
  labels:
    coppice.dev/bootstrap: "true"
  role: control-plane
