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
    kind: CK8sControlPlane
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
  name: management-cluster-control-plane-23c5b19388
  namespace: sylva-system
spec:
  template:
    spec:
      backend:
        docker:
          customImage: kindest/node:v1.34.3
          extraMounts:
          - containerPath: /var/run/docker.sock
            hostPath: /var/run/docker.sock
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: CK8sControlPlane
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
  machineTemplate:
    infrastructureTemplate:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: DevMachineTemplate
      name: management-cluster-control-plane-23c5b19388
      namespace: sylva-system
    nodeDeletionTimeout: 5m0s
    nodeDrainTimeout: 0s
    nodeVolumeDetachTimeout: 0s
  replicas: 3
  rolloutStrategy:
    rollingUpdate:
      maxSurge: 1
  spec:
    additionalUserData:
      ntp: '{enabled: true, servers: ["ntp.example.net", "192.0.2.123"]}'
      users: |
        - lock_passwd: false
          name: operator
          sudo: ALL=(ALL) NOPASSWD:ALL
    controlPlane:
      extraKubeAPIServerArgs:
        --anonymous-auth: "true"
      extraSANs:
      - 0.0.0.0
      - 127.0.0.1
      - api.example.net
      - host.docker.internal
      - localhost
    extraKubeletArgs:
      --eviction-hard: imagefs.available<0%,nodefs.available<0%,nodefs.inodesFree<0%
      --max-pods: "210"
      --v: "2"
    files:
    - contentFrom:
        secret:
          key: content
          name: management-cluster-node-a4c415f921
      path: /etc/agent/token
      permissions: "0600"
    - content: |
        server = "http://spare.example.net:5000"
        capabilities = ["pull", "resolve"]

        [host."https://mirror.example.net/v2/docker"]
        capabilities = ["pull", "resolve"]
        override_path = true
        [host."http://spare.example.net:5000"]
        capabilities = ["pull", "resolve"]
      path: /etc/containerd/hosts.d/docker.io/hosts.toml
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
    httpProxy: http://proxy.example.net:3128
    httpsProxy: http://proxy.example.net:3128
    initConfig:
      enableDefaultGateway: false
      enableDefaultIngress: false
      enableDefaultLoadBalancer: false
      enableDefaultLocalStorage: false
      enableDefaultNetwork: false
    noProxy: .cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.168.0.0/16,localhost
    postRunCommands:
    - echo after
    preRunCommands:
    - chpasswd -e < /var/lib/coppice/passwords && rm /var/lib/coppice/passwords
    - systemctl try-restart snapd || true
    - echo before
  version: v1.34.3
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
  name: management-cluster-md0-23c5b19388
  namespace: sylva-system
spec:
  template:
    spec:
      backend:
        docker:
          customImage: kindest/node:v1.34.3
          extraMounts:
          - containerPath: /var/run/docker.sock
            hostPath: /var/run/docker.sock
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: CK8sConfigTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: md0
  name: management-cluster-md0-6a0547bc13
  namespace: sylva-system
spec:
  template:
    spec:
      additionalUserData:
        ntp: '{enabled: true, servers: ["ntp.example.net", "192.0.2.123"]}'
        users: |
          - lock_passwd: false
            name: operator
            sudo: ALL=(ALL) NOPASSWD:ALL
      extraKubeletArgs:
        --eviction-hard: imagefs.available<0%,nodefs.available<0%,nodefs.inodesFree<0%
        --max-pods: "210"
        --v: "2"
      files:
      - contentFrom:
          secret:
            key: content
            name: management-cluster-node-a4c415f921
        path: /etc/agent/token
        permissions: "0600"
      - content: |
          server = "http://spare.example.net:5000"
          capabilities = ["pull", "resolve"]

          [host."https://mirror.example.net/v2/docker"]
          capabilities = ["pull", "resolve"]
          override_path = true
          [host."http://spare.example.net:5000"]
          capabilities = ["pull", "resolve"]
        path: /etc/containerd/hosts.d/docker.io/hosts.toml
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
      httpProxy: http://proxy.example.net:3128
      httpsProxy: http://proxy.example.net:3128
      noProxy: .cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.168.0.0/16,localhost
      postRunCommands:
      - echo after
      preRunCommands:
      - chpasswd -e < /var/lib/coppice/passwords && rm /var/lib/coppice/passwords
      - systemctl try-restart snapd || true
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
          kind: CK8sConfigTemplate
          name: management-cluster-md0-6a0547bc13
      clusterName: management-cluster
      deletion:
        nodeDeletionTimeoutSeconds: 300
        nodeDrainTimeoutSeconds: 0
        nodeVolumeDetachTimeoutSeconds: 0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DevMachineTemplate
        name: management-cluster-md0-23c5b19388
      version: v1.34.3
