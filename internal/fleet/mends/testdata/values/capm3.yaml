metal3: {bootstrap_ip: 192.0.2.9}
cluster:
  capi_providers: {infra_provider: capm3}
  capm3:
    os_image_selector: {os: ubuntu}
    dns_servers: [192.0.2.53]
    label_sync_prefixes: example.net
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.100, end: 192.0.2.129, interface: bond0.13}
      storage:
        subnet: 2001:db8::/64
        start: 2001:db8::10
        end: 2001:db8::ff
        routes: [{network: "2001:db8:1::", prefix: 48, gateway: "2001:db8::1"}]
  node_classes:
    storage:
      nodeLabels: {example.net/disks: fast}
      nodeAnnotations: {example.net/rack: "row 1"}
      nodeTaints: {example.net/storage: "only:NoSchedule"}
      kubelet_extra_args: {max-pods: 100}
  control_plane:
    capm3:
      hostSelector:
        matchLabels: {role: control-plane}
    network_interfaces: &interfaces
      bond0: {type: bond, interfaces: [nic1, nic2], vlans: [{id: 13}]}
      nic1: {type: phy}
      nic2: {type: phy}
  machine_deployment_default:
    network_interfaces: *interfaces
  machine_deployments:
    md0:
      node_class: storage
      capm3:
        nodeReuse: true
        hostSelector:
          matchExpressions: [{key: role, operator: In, values: [worker]}, {key: broken, operator: DoesNotExist}]
        networks:
          storage: {interface: bond0}
  baremetal_host_default:
    credentials: {username: admin, password: example-password}
    interface_mappings:
      nic2: {inspection_name: ens5}
    bmh_spec:
      bootMode: UEFI
      rootDeviceHints: {deviceName: /dev/sda}
  baremetal_hosts:
    first:
      bmh_metadata:
        labels: {role: control-plane}
      bmh_spec:
        bmc: {address: "redfish-virtualmedia://203.0.113.1/redfish/v1/Systems/1"}
        bootMACAddress: "52:54:00:00:00:01"
      interface_mappings:
        nic1: {mac_address: "52:54:00:00:00:01"}
      ip_preallocations: {primary: 192.0.2.101}
    second:
      bmh_metadata:
        labels: {role: worker}
      bmh_spec:
        bmc: {address: "redfish-virtualmedia://203.0.113.2/redfish/v1/Systems/1"}
        bootMACAddress: "52:54:00:00:00:02"
      longhorn_disk_config:
        - {path: "/var/longhorn/disks/disk_by-path_pci-0000:00:0a.0", tags: [fast]}
os_images:
  ubuntu-kubeadm:
    uri: https://images.example.net/ubuntu-kubeadm.raw
    sha256: 7dc99b840e123874a8a03da8bf23c313695ba1cc8d7b104b609c8f15a192f851
    image-format: raw
    os: ubuntu
    k8s-flavor: kubeadm
    k8s-version: 1.34.3
  ubuntu-rke2:
    uri: https://images.example.net/ubuntu-rke2.raw
    sha256: 27441bda0a7d9afda9650ed486fcfa14ec49f83d1f050b58418113a60a33fa2c
    image-format: raw
    os: ubuntu
    k8s-flavor: rke2
    k8s-version: 1.34.3-rke2r1
  ubuntu-ck8s:
    uri: https://images.example.net/ubuntu-ck8s.raw
    sha256: ceca4e1bfc7f0a6a59f812d3b1ca7744cc264998d8b80258f4d049afc969c1bf
    image-format: raw
    os: ubuntu
    k8s-flavor: ck8s
    k8s-version: 1.34.3
os_image_server: {ephemeral: true}
