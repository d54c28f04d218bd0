apiVersion: v1
data:
  content: JDYkc2FsdCRoYXNo
kind: Secret
metadata:
  labels:
    coppice.dev/cluster: management-cluster
    coppice.dev/unit: cluster
  name: management-cluster-node-a557fa71d7
  namespace: sylva-system
type: Opaque
---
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
    kind: KubeadmControlPlane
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
kind: KubeadmControlPlane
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
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        certSANs:
        - 0.0.0.0
        - 127.0.0.1
        - api.example.net
        - host.docker.internal
        - localhost
      etcd:
        local:
          extraArgs:
          - name: quota-backend-bytes
            value: "4294967296"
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
      path: /etc/containerd/registry.d/docker.io/hosts.toml
    - content: |
        Welcome
      path: /etc/motd
      permissions: "0644"
    - content: |
        [Service]
        Environment="HTTP_PROXY=http://proxy.example.net:3128"
        Environment="HTTPS_PROXY=http://proxy.example.net:3128"
        Environment="NO_PROXY=.cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.168.0.0/16,localhost"
      path: /etc/systemd/system/containerd.service.d/proxy.conf
    initConfiguration:
      nodeRegistration:
        kubeletExtraArgs:
        - name: eviction-hard
          value: imagefs.available<0%,nodefs.available<0%,nodefs.inodesFree<0%
        - name: max-pods
          value: "210"
        - name: v
          value: "2"
        taints:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
    joinConfiguration:
      nodeRegistration:
        kubeletExtraArgs:
        - name: eviction-hard
          value: imagefs.available<0%,nodefs.available<0%,nodefs.inodesFree<0%
        - name: max-pods
          value: "210"
        - name: v
          value: "2"
        taints:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
    ntp:
      enabled: true
      servers:
      - ntp.example.net
      - 192.0.2.123
    postKubeadmCommands:
    - echo after
    preKubeadmCommands:
    - (f=/etc/containerd/config.toml; mkdir -p /etc/containerd; echo >> $f; grep -Eq
      '^\s*(version\s*=|\[plugins)' $f || sed -i '1i version = 2' $f; t=cri; grep
      -Eq '^\s*version\s*=\s*2' $f && t=io.containerd.grpc.v1.cri; grep -Eq '^\s*version\s*=\s*[3-9]'
      $f && t=io.containerd.cri.v1.images; h="\s*\[plugins\..?$t.?\.registry\]"; grep
      -Eq "^$h" $f || printf '[plugins."%s".registry]\n' $t >> $f; sed -E -i -e '/^\s*\[/h'
      -e 'G;/\n\s*\[plugins\..*\.registry\.mirrors/d' -e "/^\s*config_path\s*=.*\n$h/d"
      -e 's/\n.*//' -e "/^$h/a config_path = \"/etc/containerd/registry.d\"" $f)
    - systemctl daemon-reload
    - systemctl restart containerd
    - echo before
    users:
    - lockPassword: false
      name: operator
      passwdFrom:
        secret:
          key: content
          name: management-cluster-node-a557fa71d7
      sshAuthorizedKeys:
      - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 operator@example.net
      sudo: ALL=(ALL) NOPASSWD:ALL
  machineTemplate:
    spec:
      deletion:
        nodeDeletionTimeoutSeconds: 300
        nodeDrainTimeoutSeconds: 0
        nodeVolumeDetachTimeoutSeconds: 0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DevMachineTemplate
        name: management-cluster-control-plane-23c5b19388
  replicas: 3
  rollout:
    strategy:
      type: RollingUpdate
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
kind: KubeadmConfigTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: md0
  name: management-cluster-md0-d00de51ac5
  namespace: sylva-system
spec:
  template:
    spec:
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
        path: /etc/containerd/registry.d/docker.io/hosts.toml
      - content: |
          Welcome
        path: /etc/motd
        permissions: "0644"
      - content: |
          [Service]
          Environment="HTTP_PROXY=http://proxy.example.net:3128"
          Environment="HTTPS_PROXY=http://proxy.example.net:3128"
          Environment="NO_PROXY=.cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.168.0.0/16,localhost"
        path: /etc/systemd/system/containerd.service.d/proxy.conf
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
          - name: eviction-hard
            value: imagefs.available<0%,nodefs.available<0%,nodefs.inodesFree<0%
          - name: max-pods
            value: "210"
          - name: v
            value: "2"
      ntp:
        enabled: true
        servers:
        - ntp.example.net
        - 192.0.2.123
      postKubeadmCommands:
      - echo after
      preKubeadmCommands:
      - (f=/etc/containerd/config.toml; mkdir -p /etc/containerd; echo >> $f; grep
        -Eq '^\s*(version\s*=|\[plugins)' $f || sed -i '1i version = 2' $f; t=cri;
        grep -Eq '^\s*version\s*=\s*2' $f && t=io.containerd.grpc.v1.cri; grep -Eq
        '^\s*version\s*=\s*[3-9]' $f && t=io.containerd.cri.v1.images; h="\s*\[plugins\..?$t.?\.registry\]";
        grep -Eq "^$h" $f || printf '[plugins."%s".registry]\n' $t >> $f; sed -E -i
        -e '/^\s*\[/h' -e 'G;/\n\s*\[plugins\..*\.registry\.mirrors/d' -e "/^\s*config_path\s*=.*\n$h/d"
        -e 's/\n.*//' -e "/^$h/a config_path = \"/etc/containerd/registry.d\"" $f)
      - systemctl daemon-reload
      - systemctl restart containerd
      - echo before
      - echo worker
      users:
      - lockPassword: false
        name: operator
        passwdFrom:
          secret:
            key: content
            name: management-cluster-node-a557fa71d7
        sshAuthorizedKeys:
        - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 operator@example.net
        sudo: ALL=(ALL) NOPASSWD:ALL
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
          kind: KubeadmConfigTemplate
          name: management-cluster-md0-d00de51ac5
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
