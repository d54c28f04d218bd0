apiVersion: v1
data:
  clouds.yaml: ewogICJjbG91ZHMiOiB7CiAgICAiY2Fwb19jbG91ZCI6IHsKICAgICAgImF1dGgiOiB7CiAgICAgICAgImF1dGhfdXJsIjogImh0dHBzOi8va2V5c3RvbmUuZXhhbXBsZS5uZXQvdjMiLAogICAgICAgICJwYXNzd29yZCI6ICIxMjM0NTYiLAogICAgICAgICJwcm9qZWN0X2RvbWFpbl9uYW1lIjogIkRlZmF1bHQiLAogICAgICAgICJwcm9qZWN0X25hbWUiOiAidGVsY28iLAogICAgICAgICJ1c2VyX2RvbWFpbl9uYW1lIjogIkRlZmF1bHQiLAogICAgICAgICJ1c2VybmFtZSI6ICJkZXBsb3llciIKICAgICAgfSwKICAgICAgInJlZ2lvbl9uYW1lIjogIlJlZ2lvbk9uZSIsCiAgICAgICJ2ZXJpZnkiOiBmYWxzZQogICAgfQogIH0KfQo=
kind: Secret
metadata:
  labels:
    clusterctl.cluster.x-k8s.io/move: ""
    coppice.dev/cluster: management-cluster
    coppice.dev/unit: cluster
  name: management-cluster-cloud-config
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
    kind: OpenStackCluster
    name: management-cluster
---
apiVersion: openstack.k-orc.cloud/v1alpha1
kind: Network
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    clusterctl.cluster.x-k8s.io/move: ""
  name: management-cluster-nodes-230ca3df05
  namespace: sylva-system
spec:
  cloudCredentialsRef:
    cloudName: capo_cloud
    secretName: management-cluster-cloud-config
  import:
    id: 00000000-0000-4000-8000-000000000001
  managementPolicy: unmanaged
---
apiVersion: openstack.k-orc.cloud/v1alpha1
kind: Subnet
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    clusterctl.cluster.x-k8s.io/move: ""
  name: management-cluster-nodes-3b5ea1bf8b
  namespace: sylva-system
spec:
  cloudCredentialsRef:
    cloudName: capo_cloud
    secretName: management-cluster-cloud-config
  import:
    filter:
      ipVersion: 4
      networkRef: management-cluster-nodes-230ca3df05
  managementPolicy: unmanaged
---
apiVersion: openstack.k-orc.cloud/v1alpha1
kind: Port
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    clusterctl.cluster.x-k8s.io/move: ""
  name: management-cluster-api-fb416ba918
  namespace: sylva-system
spec:
  cloudCredentialsRef:
    cloudName: capo_cloud
    secretName: management-cluster-cloud-config
  managedOptions:
    onDelete: detach
  managementPolicy: managed
  resource:
    addresses:
    - ip: 192.0.2.2
      subnetRef: management-cluster-nodes-3b5ea1bf8b
    networkRef: management-cluster-nodes-230ca3df05
    tags:
    - sylva-management-cluster
---
apiVersion: openstack.k-orc.cloud/v1alpha1
kind: Network
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    clusterctl.cluster.x-k8s.io/move: ""
  name: management-cluster-external-e4a6d3d7b7
  namespace: sylva-system
spec:
  cloudCredentialsRef:
    cloudName: capo_cloud
    secretName: management-cluster-cloud-config
  import:
    id: 00000000-0000-4000-8000-000000000002
  managementPolicy: unmanaged
---
apiVersion: openstack.k-orc.cloud/v1alpha1
kind: FloatingIP
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    clusterctl.cluster.x-k8s.io/move: ""
  name: management-cluster-api-0b4a194e2a
  namespace: sylva-system
spec:
  cloudCredentialsRef:
    cloudName: capo_cloud
    secretName: management-cluster-cloud-config
  managedOptions:
    onDelete: detach
  managementPolicy: managed
  resource:
    floatingIP: 203.0.113.2
    floatingNetworkRef: management-cluster-external-e4a6d3d7b7
    portRef: management-cluster-api-fb416ba918
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackCluster
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
  name: management-cluster
  namespace: sylva-system
spec:
  apiServerFixedIP: 192.0.2.2
  controlPlaneAvailabilityZones:
  - zone-a
  - zone-b
  controlPlaneEndpoint:
    host: 203.0.113.2
    port: 6443
  disableAPIServerFloatingIP: true
  disableExternalNetwork: true
  identityRef:
    cloudName: capo_cloud
    name: management-cluster-cloud-config
    type: Secret
  managedSecurityGroups:
    allNodesSecurityGroupRules:
    - direction: ingress
      etherType: IPv4
      name: virtual-ip
      remoteIPPrefix: 192.0.2.2/32
    - direction: ingress
      etherType: IPv4
      name: http
      portRangeMax: 80
      portRangeMin: 80
      protocol: tcp
    - direction: ingress
      etherType: IPv4
      name: https
      portRangeMax: 443
      portRangeMin: 443
      protocol: tcp
    allowAllInClusterTraffic: true
  network:
    id: 00000000-0000-4000-8000-000000000001
  tags:
  - sylva-management-cluster
---
apiVersion: openstack.k-orc.cloud/v1alpha1
kind: ServerGroup
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    clusterctl.cluster.x-k8s.io/move: ""
  name: management-cluster-control-plane-10d39b37aa
  namespace: sylva-system
spec:
  cloudCredentialsRef:
    cloudName: capo_cloud
    secretName: management-cluster-cloud-config
  managedOptions:
    onDelete: detach
  managementPolicy: managed
  resource:
    policy: soft-anti-affinity
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: control-plane
  name: management-cluster-control-plane-01e4686102
  namespace: sylva-system
spec:
  template:
    spec:
      flavor: m1.xlarge
      image:
        filter:
          name: sha256-c9343a83892ab9632aca8997aaf12f861d5cc9fb57eb5948f5f563a3c716572d
      ports:
      - allowedAddressPairs:
        - ipAddress: 192.0.2.2
        - ipAddress: 192.0.2.16/28
      rootVolume:
        sizeGiB: 40
        type: ssd
      serverGroup:
        filter:
          name: management-cluster-control-plane-10d39b37aa
      sshKeyName: operators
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
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: OpenStackMachineTemplate
      name: management-cluster-control-plane-01e4686102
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
      cloudProvider: external
      extraKubeAPIServerArgs:
        --audit-log-maxage: "30"
        --audit-log-maxbackup: "10"
        --audit-log-maxsize: "100"
        --audit-log-path: /var/log/kubernetes/audit/audit.log
        --audit-policy-file: /etc/kubernetes/audit/policy.json
      extraSANs:
      - 192.0.2.2
      - 203.0.113.2
      - api.example.net
    extraKubeletArgs:
      --cloud-provider: external
      --max-pods: "210"
      --pod-manifest-path: /etc/kubernetes/manifests
      --provider-id: openstack:///{{ ds.meta_data.uuid }}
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
        {
         "apiVersion": "audit.k8s.io/v1",
         "kind": "Policy",
         "omitStages": null,
         "rules": [
          {
           "level": "Metadata",
           "resources": [
            {
             "group": "",
             "resources": [
              "secrets"
             ],
             "resourceNames": [
              "token"
             ]
            }
           ]
          }
         ]
        }
      path: /etc/kubernetes/audit/policy.json
      permissions: "0600"
    - content: |
        apiVersion: v1
        kind: Pod
        metadata:
          name: kube-vip
          namespace: kube-system
        spec:
          hostNetwork: true
          priorityClassName: system-node-critical
          hostAliases:
            - {ip: 127.0.0.1, hostnames: [kubernetes]}
          volumes:
            - name: kubeconfig
              hostPath:
                path: /etc/kubernetes/admin.conf
                type: File
          containers:
            - name: kube-vip
              image: "ghcr.io/kube-vip/kube-vip:v0.9.1"
              args: [manager]
              securityContext:
                capabilities:
                  add: [NET_ADMIN, NET_RAW]
              volumeMounts:
                - {name: kubeconfig, mountPath: /etc/kubernetes/admin.conf, readOnly: true}
              env:
                - {name: address, value: "192.0.2.2"}
                - {name: cp_enable, value: "true"}
                - {name: cp_namespace, value: "kube-system"}
                - {name: port, value: "6443"}
                - {name: vip_arp, value: "true"}
                - {name: vip_leaderelection, value: "true"}
                - {name: vip_leaseduration, value: "15"}
                - {name: vip_renewdeadline, value: "10"}
                - {name: vip_retryperiod, value: "2"}
                - {name: vip_subnet, value: "32"}
      path: /etc/kubernetes/manifests/kube-vip.yaml
      permissions: "0600"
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
    noProxy: .cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.0.2.0/24,192.168.0.0/16,203.0.113.2,localhost
    nodeName: '{{ ds.meta_data.name }}'
    postRunCommands:
    - echo after
    preRunCommands:
    - chpasswd -e < /var/lib/coppice/passwords && rm /var/lib/coppice/passwords
    - systemctl try-restart snapd || true
    - echo before
  version: v1.34.3
---
apiVersion: openstack.k-orc.cloud/v1alpha1
kind: ServerGroup
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    clusterctl.cluster.x-k8s.io/move: ""
  name: management-cluster-workers-10d39b37aa
  namespace: sylva-system
spec:
  cloudCredentialsRef:
    cloudName: capo_cloud
    secretName: management-cluster-cloud-config
  managedOptions:
    onDelete: detach
  managementPolicy: managed
  resource:
    policy: soft-anti-affinity
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: md0
  name: management-cluster-md0-00854e92a4
  namespace: sylva-system
spec:
  template:
    spec:
      flavor: m1.large
      image:
        filter:
          name: sha256-c9343a83892ab9632aca8997aaf12f861d5cc9fb57eb5948f5f563a3c716572d
      ports:
      - allowedAddressPairs:
        - ipAddress: 192.0.2.16/28
      - nameSuffix: fast
        network:
          filter:
            name: sriov
        vnicType: direct
      rootVolume:
        sizeGiB: 40
        type: ssd
      securityGroups:
      - filter:
          name: storage
      serverGroup:
        filter:
          name: management-cluster-workers-10d39b37aa
      sshKeyName: operators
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
  name: management-cluster-md0-f35725bfd2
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
        --cloud-provider: external
        --max-pods: "210"
        --provider-id: openstack:///{{ ds.meta_data.uuid }}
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
      noProxy: .cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.0.2.0/24,192.168.0.0/16,203.0.113.2,localhost
      nodeName: '{{ ds.meta_data.name }}'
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
          name: management-cluster-md0-f35725bfd2
      clusterName: management-cluster
      deletion:
        nodeDeletionTimeoutSeconds: 300
        nodeDrainTimeoutSeconds: 0
        nodeVolumeDetachTimeoutSeconds: 0
      failureDomain: zone-b
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: OpenStackMachineTemplate
        name: management-cluster-md0-00854e92a4
      version: v1.34.3
