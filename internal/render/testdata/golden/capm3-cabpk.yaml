apiVersion: v1
data:
  password: ZXhhbXBsZS1wYXNzd29yZA==
  username: YWRtaW4=
kind: Secret
metadata:
  labels:
    clusterctl.cluster.x-k8s.io/move: ""
    coppice.dev/cluster: management-cluster
    coppice.dev/unit: cluster
  name: first-bmc
  namespace: sylva-system
type: Opaque
---
apiVersion: v1
data:
  password: ZXhhbXBsZS1wYXNzd29yZA==
  username: YWRtaW4=
kind: Secret
metadata:
  labels:
    clusterctl.cluster.x-k8s.io/move: ""
    coppice.dev/cluster: management-cluster
    coppice.dev/unit: cluster
  name: second-bmc
  namespace: sylva-system
type: Opaque
---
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
    kind: Metal3Cluster
    name: management-cluster
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPPool
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
  name: management-cluster-primary
  namespace: sylva-system
spec:
  clusterName: management-cluster
  gateway: 192.0.2.1
  namePrefix: management-cluster-primary
  pools:
  - end: 192.0.2.129
    start: 192.0.2.100
  preAllocations:
    first-management-cluster-primary: 192.0.2.101
  prefix: 24
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPPool
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
  name: management-cluster-storage
  namespace: sylva-system
spec:
  clusterName: management-cluster
  namePrefix: management-cluster-storage
  pools:
  - end: 2001:db8::ff
    start: 2001:db8::10
  prefix: 64
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
    mac.coppice.dev/nic1: "52:54:00:00:00:01"
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    clusterctl.cluster.x-k8s.io/move: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
    role: control-plane
  name: first
  namespace: sylva-system
spec:
  bmc:
    address: redfish-virtualmedia://203.0.113.1/redfish/v1/Systems/1
    credentialsName: first-bmc
  bootMACAddress: "52:54:00:00:00:01"
  bootMode: UEFI
  online: true
  rootDeviceHints:
    deviceName: /dev/sda
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  annotations:
    coppice.dev/longhorn-disks: W3sicGF0aCI6Ii92YXIvbG9uZ2hvcm4vZGlza3MvZGlza19ieS1wYXRoX3BjaS0wMDAwOjAwOjBhLjAiLCJzdG9yYWdlUmVzZXJ2ZWQiOjAsImFsbG93U2NoZWR1bGluZyI6dHJ1ZSwidGFncyI6WyJmYXN0Il19XQ==
    coppice.dev/longhorn-mounts: /dev/disk/by-path/pci-0000:00:0a.0=/var/longhorn/disks/disk_by-path_pci-0000:00:0a.0
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    clusterctl.cluster.x-k8s.io/move: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
    role: worker
  name: second
  namespace: sylva-system
spec:
  bmc:
    address: redfish-virtualmedia://203.0.113.2/redfish/v1/Systems/1
    credentialsName: second-bmc
  bootMACAddress: "52:54:00:00:00:02"
  bootMode: UEFI
  online: true
  rootDeviceHints:
    deviceName: /dev/sda
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3Cluster
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
    metal3.io/metal3-label-sync-prefixes: example.net
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
  name: management-cluster
  namespace: sylva-system
spec:
  cloudProviderEnabled: false
  controlPlaneEndpoint:
    host: 192.0.2.2
    port: 6443
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3DataTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: control-plane
  name: management-cluster-control-plane-13769c6d8e
  namespace: sylva-system
spec:
  clusterName: management-cluster
  metaData:
    fromAnnotations:
    - annotation: coppice.dev/longhorn-disks
      key: longhorn_disks
      object: baremetalhost
    - annotation: coppice.dev/longhorn-mounts
      key: longhorn_mounts
      object: baremetalhost
    objectNames:
    - key: name
      object: machine
    - key: hostname
      object: machine
    - key: local-hostname
      object: machine
    - key: local_hostname
      object: machine
    strings:
    - key: primary_subnet
      value: 192.0.2.0/24
  networkData:
    links:
      bonds:
      - bondLinks:
        - nic1
        - nic2
        bondMode: 802.3ad
        bondXmitHashPolicy: layer2
        id: bond0
        macAddress:
          fromAnnotation:
            annotation: mac.coppice.dev/nic1
            object: baremetalhost
        mtu: 1500
        name: bond0
        parameters:
        - name: unused
      ethernets:
      - id: nic1
        macAddress:
          fromAnnotation:
            annotation: mac.coppice.dev/nic1
            object: baremetalhost
        mtu: 1500
        name: nic1
        type: phy
      - id: nic2
        macAddress:
          fromHostInterface: ens5
        mtu: 1500
        name: nic2
        type: phy
      vlans:
      - id: bond0.13
        macAddress:
          fromAnnotation:
            annotation: mac.coppice.dev/nic1
            object: baremetalhost
        mtu: 1500
        name: bond0.13
        vlanID: 13
        vlanLink: bond0
    networks:
      ipv4:
      - id: primary
        ipAddressFromIPPool: management-cluster-primary
        link: bond0.13
        routes:
        - gateway:
            string: 192.0.2.1
          network: 0.0.0.0
          prefix: 0
    services:
      dns:
      - 192.0.2.53
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3MachineTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: control-plane
  name: management-cluster-control-plane-53d1cb75dd
  namespace: sylva-system
spec:
  nodeReuse: false
  template:
    spec:
      dataTemplate:
        name: management-cluster-control-plane-13769c6d8e
        namespace: sylva-system
      hostSelector:
        matchLabels:
          role: control-plane
      image:
        checksum: 7dc99b840e123874a8a03da8bf23c313695ba1cc8d7b104b609c8f15a192f851
        checksumType: sha256
        diskFormat: raw
        url: https://192.0.2.2/7dc99b840e123874a8a03da8bf23c313695ba1cc8d7b104b609c8f15a192f851/ubuntu-kubeadm.raw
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
        - 192.0.2.2
        - api.example.net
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
                - {name: vip_interface, value: "bond0.13"}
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
    - content: |
        [Service]
        Environment="HTTP_PROXY=http://proxy.example.net:3128"
        Environment="HTTPS_PROXY=http://proxy.example.net:3128"
        Environment="NO_PROXY=.cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.0.2.0/24,192.168.0.0/16,2001:db8::/64,localhost"
      path: /etc/systemd/system/containerd.service.d/proxy.conf
    - content: |
        ACTION=="add|change", SUBSYSTEM=="net", ENV{DEVTYPE}=="bond", ATTR{bonding/miimon}=="0", ATTR{bonding/arp_interval}=="0", ATTR{bonding/miimon}="100"
      path: /etc/udev/rules.d/90-coppice-bonds.rules
    - content: |
        # mount DEVICE=PATH...  formats each disk that is blank, and mounts it.
        # announce KUBECTL NODE [DISKS]  tells Longhorn of them, if all are mounted.
        blank() {
          blkid -p "$1" > /dev/null
          [ $? = 2 ] && head -c 8M "$1" > "$0.ends" && tail -c 8M "$1" >> "$0.ends" || return 1
          blkid -p "$0.ends" > /dev/null
          [ $? = 2 ] && [ "$(head -c 8 "$0.ends" | tr -d '\0')" != SPDKBLOB ]
        }
        action=$1; shift
        if [ "$action" = mount ]; then
          trap 'rm -f "$0.ends"' EXIT
          for disk; do
            device=${disk%%=*} path=${disk#*=}
            [ -b "$device" ] || { echo "no disk $device" >&2; exit 1; }
            if blank "$device"; then mkfs.ext4 -q "$device" || exit; fi
            mkdir -p "$path" && mount "$device" "$path" || exit
            echo "UUID=$(blkid -p -s UUID -o value "$device") $path auto defaults,nofail 0 2" >> /etc/fstab
          done
          touch "$0.mounted"
        elif [ -n "$3" ]; then
          [ -e "$0.mounted" ] || { echo "not every disk is mounted, so Longhorn gets none" >&2; exit 1; }
          for try in $(seq 60); do
            $1 annotate --overwrite node "$2" "node.longhorn.io/default-disks-config=$(echo "$3" | base64 -d)" &&
              $1 label --overwrite node "$2" node.longhorn.io/create-default-disk=config && exit
            sleep 5
          done
          exit 1
        fi
      path: /var/lib/coppice/longhorn.sh
    initConfiguration:
      nodeRegistration:
        kubeletExtraArgs:
        - name: max-pods
          value: "500"
        - name: node-labels
          value: metal3.io/uuid={{ ds.meta_data.uuid }}
        - name: v
          value: "2"
        name: '{{ ds.meta_data.name }}'
        taints:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
    joinConfiguration:
      nodeRegistration:
        kubeletExtraArgs:
        - name: max-pods
          value: "500"
        - name: node-labels
          value: metal3.io/uuid={{ ds.meta_data.uuid }}
        - name: v
          value: "2"
        name: '{{ ds.meta_data.name }}'
        taints:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
    ntp:
      enabled: true
      servers:
      - ntp.example.net
      - 192.0.2.123
    postKubeadmCommands:
    - kubectl='kubectl --kubeconfig /etc/kubernetes/kubelet.conf'; sh /var/lib/coppice/longhorn.sh
      announce "$kubectl" {{ ds.meta_data.name }} {{ ds.meta_data.longhorn_disks }}
    - echo after
    - 'if [ -f /run/kubeadm/kubeadm.yaml ]; then sed -i ''s# path: /etc/kubernetes/super-admin.conf#
      path: /etc/kubernetes/admin.conf#'' /etc/kubernetes/manifests/kube-vip.yaml;
      fi'
    preKubeadmCommands:
    - udevadm control --reload && udevadm trigger --action=change --property-match=DEVTYPE=bond
    - sh /var/lib/coppice/longhorn.sh mount {{ ds.meta_data.longhorn_mounts }}
    - 'if [ -f /run/kubeadm/kubeadm.yaml ]; then sed -i ''s# path: /etc/kubernetes/admin.conf#
      path: /etc/kubernetes/super-admin.conf#'' /etc/kubernetes/manifests/kube-vip.yaml;
      fi'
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
        kind: Metal3MachineTemplate
        name: management-cluster-control-plane-53d1cb75dd
  replicas: 3
  rollout:
    strategy:
      type: RollingUpdate
  version: v1.34.3
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3DataTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: md0
  name: management-cluster-md0-9c21b5e4c8
  namespace: sylva-system
spec:
  clusterName: management-cluster
  metaData:
    fromAnnotations:
    - annotation: coppice.dev/longhorn-disks
      key: longhorn_disks
      object: baremetalhost
    - annotation: coppice.dev/longhorn-mounts
      key: longhorn_mounts
      object: baremetalhost
    objectNames:
    - key: name
      object: machine
    - key: hostname
      object: machine
    - key: local-hostname
      object: machine
    - key: local_hostname
      object: machine
    strings:
    - key: primary_subnet
      value: 192.0.2.0/24
    - key: storage_subnet
      value: 2001:db8::/64
  networkData:
    links:
      bonds:
      - bondLinks:
        - nic1
        - nic2
        bondMode: 802.3ad
        bondXmitHashPolicy: layer2
        id: bond0
        macAddress:
          fromHostInterface: nic1
        mtu: 1500
        name: bond0
        parameters:
        - name: unused
      ethernets:
      - id: nic1
        macAddress:
          fromHostInterface: nic1
        mtu: 1500
        name: nic1
        type: phy
      - id: nic2
        macAddress:
          fromHostInterface: ens5
        mtu: 1500
        name: nic2
        type: phy
      vlans:
      - id: bond0.13
        macAddress:
          fromHostInterface: nic1
        mtu: 1500
        name: bond0.13
        vlanID: 13
        vlanLink: bond0
    networks:
      ipv4:
      - id: primary
        ipAddressFromIPPool: management-cluster-primary
        link: bond0.13
        routes:
        - gateway:
            string: 192.0.2.1
          network: 0.0.0.0
          prefix: 0
      ipv6:
      - id: storage
        ipAddressFromIPPool: management-cluster-storage
        link: bond0
        routes:
        - gateway:
            string: 2001:db8::1
          network: '2001:db8:1::'
          prefix: 48
    services:
      dns:
      - 192.0.2.53
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3MachineTemplate
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    cluster.x-k8s.io/cluster-name: management-cluster
    coppice.dev/pool: md0
  name: management-cluster-md0-a8527dd2ca
  namespace: sylva-system
spec:
  nodeReuse: true
  template:
    spec:
      dataTemplate:
        name: management-cluster-md0-9c21b5e4c8
        namespace: sylva-system
      hostSelector:
        matchExpressions:
        - key: role
          operator: in
          values:
          - worker
        - key: broken
          operator: '!'
          values: []
      image:
        checksum: 7dc99b840e123874a8a03da8bf23c313695ba1cc8d7b104b609c8f15a192f851
        checksumType: sha256
        diskFormat: raw
        url: https://192.0.2.2/7dc99b840e123874a8a03da8bf23c313695ba1cc8d7b104b609c8f15a192f851/ubuntu-kubeadm.raw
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
  name: management-cluster-md0-3f4088a293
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
          Environment="NO_PROXY=.cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.0.2.0/24,192.168.0.0/16,2001:db8::/64,localhost"
        path: /etc/systemd/system/containerd.service.d/proxy.conf
      - content: |
          ACTION=="add|change", SUBSYSTEM=="net", ENV{DEVTYPE}=="bond", ATTR{bonding/miimon}=="0", ATTR{bonding/arp_interval}=="0", ATTR{bonding/miimon}="100"
        path: /etc/udev/rules.d/90-coppice-bonds.rules
      - content: |
          # mount DEVICE=PATH...  formats each disk that is blank, and mounts it.
          # announce KUBECTL NODE [DISKS]  tells Longhorn of them, if all are mounted.
          blank() {
            blkid -p "$1" > /dev/null
            [ $? = 2 ] && head -c 8M "$1" > "$0.ends" && tail -c 8M "$1" >> "$0.ends" || return 1
            blkid -p "$0.ends" > /dev/null
            [ $? = 2 ] && [ "$(head -c 8 "$0.ends" | tr -d '\0')" != SPDKBLOB ]
          }
          action=$1; shift
          if [ "$action" = mount ]; then
            trap 'rm -f "$0.ends"' EXIT
            for disk; do
              device=${disk%%=*} path=${disk#*=}
              [ -b "$device" ] || { echo "no disk $device" >&2; exit 1; }
              if blank "$device"; then mkfs.ext4 -q "$device" || exit; fi
              mkdir -p "$path" && mount "$device" "$path" || exit
              echo "UUID=$(blkid -p -s UUID -o value "$device") $path auto defaults,nofail 0 2" >> /etc/fstab
            done
            touch "$0.mounted"
          elif [ -n "$3" ]; then
            [ -e "$0.mounted" ] || { echo "not every disk is mounted, so Longhorn gets none" >&2; exit 1; }
            for try in $(seq 60); do
              $1 annotate --overwrite node "$2" "node.longhorn.io/default-disks-config=$(echo "$3" | base64 -d)" &&
                $1 label --overwrite node "$2" node.longhorn.io/create-default-disk=config && exit
              sleep 5
            done
            exit 1
          fi
        path: /var/lib/coppice/longhorn.sh
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
          - name: max-pods
            value: "100"
          - name: node-labels
            value: example.net/disks=fast,metal3.io/uuid={{ ds.meta_data.uuid }}
          - name: v
            value: "2"
          name: '{{ ds.meta_data.name }}'
          taints:
          - effect: NoSchedule
            key: example.net/storage
            value: only
      ntp:
        enabled: true
        servers:
        - ntp.example.net
        - 192.0.2.123
      postKubeadmCommands:
      - kubectl='kubectl --kubeconfig /etc/kubernetes/kubelet.conf'; sh /var/lib/coppice/longhorn.sh
        announce "$kubectl" {{ ds.meta_data.name }} {{ ds.meta_data.longhorn_disks
        }}
      - kubectl='kubectl --kubeconfig /etc/kubernetes/kubelet.conf'; for try in $(seq
        60); do $kubectl annotate --overwrite node {{ ds.meta_data.name }} 'example.net/rack=row
        1' && break; sleep 5; done
      - echo after
      preKubeadmCommands:
      - udevadm control --reload && udevadm trigger --action=change --property-match=DEVTYPE=bond
      - sh /var/lib/coppice/longhorn.sh mount {{ ds.meta_data.longhorn_mounts }}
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
        maxSurge: 0
        maxUnavailable: 1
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
          name: management-cluster-md0-3f4088a293
      clusterName: management-cluster
      deletion:
        nodeDeletionTimeoutSeconds: 300
        nodeDrainTimeoutSeconds: 0
        nodeVolumeDetachTimeoutSeconds: 0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: Metal3MachineTemplate
        name: management-cluster-md0-a8527dd2ca
      version: v1.34.3
