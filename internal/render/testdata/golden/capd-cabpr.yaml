apiVersion: v1
data:
  content: aHR0cHM6Ly9hZ2VudDpleGFtcGxlLXBhc3N3b3JkQGFnZW50LmV4YW1wbGUubmV0
kind: Secret
metadata:
  labels:
    coppice.dev/cluster: management-cluster
    coppice.dev/unit: cluster
  name: management-cluster-node-a4c415f921
  namespace: sylva-system
type: Opaque
---
apiVersion: v1
data:
  content: b3BlcmF0b3I6JDYkc2FsdCRoYXNoCg==
kind: Secret
metadata:
  labels:
    coppice.dev/cluster: management-cluster
    coppice.dev/unit: cluster
  name: management-cluster-node-62b47b84f0
  namespace: sylva-system
type: Opaque
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
  name: management-cluster
  namespace: sylva-system
spec:
  clusterNetwork:
    pods:
      cidrBlocks:
      - 100.72.0.0/16
    services:
      cidrBlocks:
      - 100.73.0.0/16
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: RKE2ControlPlane
    name: management-cluster-control-plane
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DevCluster
    name: management-cluster
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevCluster
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
  name: management-cluster
  namespace: sylva-system
spec:
  backend:
    docker: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: control-plane
  name: management-cluster-control-plane-e5cbb10cd2
  namespace: sylva-system
spec:
  template:
    spec:
      backend:
        docker:
          bootstrapTimeout: 15m0s
          customImage: kindest/node:v1.34.3
          extraMounts:
          - containerPath: /var/run/docker.sock
            hostPath: /var/run/docker.sock
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: RKE2ControlPlane
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: control-plane
  name: management-cluster-control-plane
  namespace: sylva-system
spec:
  agentConfig:
    additionalUserData:
      config: |
        users:
        - lock_passwd: false
          name: operator
          sudo: ALL=(ALL) NOPASSWD:ALL
    cisProfile: cis
    format: cloud-config
    kubelet:
      extraArgs:
      - eviction-hard=imagefs.available<0%,nodefs.available<0%,nodefs.inodesFree<0%
      - max-pods=210
      - v=2
    nodeAnnotations:
      example.net/owner: the operators
    nodeLabels:
    - example.net/site=brest
    nodeTaints:
    - node-role.kubernetes.io/control-plane:NoSchedule
    ntp:
      enabled: true
      servers:
      - ntp.example.net
      - 192.0.2.123
  files:
  - contentFrom:
      secret:
        key: content
        name: management-cluster-node-a4c415f921
    path: /etc/agent/token
    permissions: "0600"
  - content: |
      HTTP_PROXY="http://proxy.example.net:3128"
      HTTPS_PROXY="http://proxy.example.net:3128"
      NO_PROXY=".cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.168.0.0/16,localhost"
    path: /etc/default/rke2-server
  - content: |
      Welcome
    path: /etc/motd
    permissions: "0644"
  - contentFrom:
      secret:
        key: content
        name: management-cluster-node-62b47b84f0
    path: /var/lib/coppice/passwords
    permissions: "0600"
  - content: |
      server = "http://spare.example.net:5000"
      capabilities = ["pull", "resolve"]

      [host."https://mirror.example.net/v2/docker"]
      capabilities = ["pull", "resolve"]
      override_path = true
      [host."http://spare.example.net:5000"]
      capabilities = ["pull", "resolve"]
    path: /var/lib/rancher/rke2/agent/etc/containerd/certs.d/docker.io/hosts.toml
  gzipUserData: false
  machineTemplate:
    spec:
      deletion:
        nodeDeletionTimeoutSeconds: 300
        nodeDrainTimeoutSeconds: 0
        nodeVolumeDetachTimeoutSeconds: 0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DevMachineTemplate
        name: management-cluster-control-plane-e5cbb10cd2
  postRKE2Commands:
  - echo after
  preRKE2Commands:
  - chpasswd -e < /var/lib/coppice/passwords && rm /var/lib/coppice/passwords
  - set -a; . /etc/default/rke2-server; set +a
  - echo before
  registrationMethod: internal-first
  replicas: 3
  rolloutStrategy:
    rollingUpdate:
      maxSurge: 1
    type: RollingUpdate
  serverConfig:
    cni: none
    disableComponents:
      kubernetesComponents:
      - cloudController
      pluginComponents:
      - rke2-ingress-nginx
    etcd:
      customConfig:
        extraArgs:
        - quota-backend-bytes=4294967296
    kubeAPIServer:
      extraArgs:
      - anonymous-auth=true
    tlsSan:
    - 0.0.0.0
    - 127.0.0.1
    - api.example.net
    - host.docker.internal
    - localhost
  version: v1.34.3+rke2r1
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: md0
  name: management-cluster-md0-e5cbb10cd2
  namespace: sylva-system
spec:
  template:
    spec:
      backend:
        docker:
          bootstrapTimeout: 15m0s
          customImage: kindest/node:v1.34.3
          extraMounts:
          - containerPath: /var/run/docker.sock
            hostPath: /var/run/docker.sock
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: RKE2ConfigTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: md0
  name: management-cluster-md0-b2ba222d09
  namespace: sylva-system
spec:
  template:
    spec:
      agentConfig:
        additionalUserData:
          config: |
            users:
            - lock_passwd: false
              name: operator
              sudo: ALL=(ALL) NOPASSWD:ALL
        cisProfile: cis
        format: cloud-config
        kubelet:
          extraArgs:
          - eviction-hard=imagefs.available<0%,nodefs.available<0%,nodefs.inodesFree<0%
          - max-pods=210
          - v=2
        nodeLabels:
        - example.net/site=brest
        ntp:
          enabled: true
          servers:
          - ntp.example.net
          - 192.0.2.123
      files:
      - contentFrom:
          secret:
            key: content
            name: management-cluster-node-a4c415f921
        path: /etc/agent/token
        permissions: "0600"
      - content: |
          HTTP_PROXY="http://proxy.example.net:3128"
          HTTPS_PROXY="http://proxy.example.net:3128"
          NO_PROXY=".cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.168.0.0/16,localhost"
        path: /etc/default/rke2-agent
      - content: |
          Welcome
        path: /etc/motd
        permissions: "0644"
      - contentFrom:
          secret:
            key: content
            name: management-cluster-node-62b47b84f0
        path: /var/lib/coppice/passwords
        permissions: "0600"
      - content: |
          server = "http://spare.example.net:5000"
          capabilities = ["pull", "resolve"]

          [host."https://mirror.example.net/v2/docker"]
          capabilities = ["pull", "resolve"]
          override_path = true
          [host."http://spare.example.net:5000"]
          capabilities = ["pull", "resolve"]
        path: /var/lib/rancher/rke2/agent/etc/containerd/certs.d/docker.io/hosts.toml
      gzipUserData: false
      postRKE2Commands:
      - kubectl='/var/lib/rancher/rke2/bin/kubectl --kubeconfig /var/lib/rancher/rke2/agent/kubelet.kubeconfig';
        for try in $(seq 60); do $kubectl annotate --overwrite node $(hostname) 'example.net/owner=the
        operators' && break; sleep 5; done
      - echo after
      preRKE2Commands:
      - chpasswd -e < /var/lib/coppice/passwords && rm /var/lib/coppice/passwords
      - set -a; . /etc/default/rke2-agent; set +a
      - echo before
      - echo worker
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: md0
  name: management-cluster-md0
  namespace: sylva-system
spec:
  clusterName: management-cluster
  replicas: 2
  rollout:
    strategy:
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
      type: RollingUpdate
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: management-cluster
      cluster.x-k8s.io/deployment-name: management-cluster-md0
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: management-cluster
        cluster.x-k8s.io/deployment-name: management-cluster-md0
        node-role.kubernetes.io/worker: ""
    spec:
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: RKE2ConfigTemplate
          name: management-cluster-md0-b2ba222d09
      clusterName: management-cluster
      deletion:
        nodeDeletionTimeoutSeconds: 300
        nodeDrainTimeoutSeconds: 0
        nodeVolumeDetachTimeoutSeconds: 0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DevMachineTemplate
        name: management-cluster-md0-e5cbb10cd2
      version: v1.34.3+rke2r1
