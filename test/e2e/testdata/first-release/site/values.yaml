# The site that the first release rendered recording.json from. Never edit it.
cluster_virtual_ip: 192.0.2.10
metal3: {bootstrap_ip: 192.0.2.5}
cluster:
  k8s_version: v1.34.3+rke2r1
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpr}
  control_plane_replicas: 1
  capm3:
    os_image_selector: {os: ubuntu}
    dns_servers: [192.0.2.2]
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.20, end: 192.0.2.59, interface: bond0}
  control_plane:
    capm3:
      hostSelector:
        matchLabels: {role: control-plane}
    network_interfaces: &cards
      bond0: {type: bond, interfaces: [eno1, eno2]}
      eno1: {type: phy}
      eno2: {type: phy}
  machine_deployments:
    md0:
      replicas: 1
      machine_deployment_spec:
        strategy:
          rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
      capm3:
        hostSelector:
          matchLabels: {role: worker}
      network_interfaces: *cards
  baremetal_host_default:
    bmh_spec:
      bootMode: UEFI
      rootDeviceHints: {deviceName: /dev/sda}
  baremetal_hosts:
    server-0:
      bmh_metadata:
        labels: {role: control-plane}
      bmh_spec:
        bootMACAddress: "02:00:00:00:00:10"
        bmc: {address: "redfish-virtualmedia://198.51.100.10/redfish/v1/Systems/1"}
    server-1:
      bmh_metadata:
        labels: {role: control-plane}
      bmh_spec:
        bootMACAddress: "02:00:00:00:00:11"
        bmc: {address: "redfish-virtualmedia://198.51.100.11/redfish/v1/Systems/1"}
    server-2:
      bmh_metadata:
        labels: {role: worker}
      bmh_spec:
        bootMACAddress: "02:00:00:00:00:12"
        bmc: {address: "redfish-virtualmedia://198.51.100.12/redfish/v1/Systems/1"}
      longhorn_disk_config:
        - {path: /var/longhorn/disks/sdb}
os_image_server: {ephemeral: true}
os_images:
  ubuntu-rke2:
    uri: https://images.example.net/ubuntu-rke2.raw
    sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    image-format: raw
    os: ubuntu
    k8s-flavor: rke2
    k8s-version: 1.34.3+rke2r1
units:
  capi: {version: v1.14.0}
  cabpr: {version: v0.25.0}
  capm3: {version: v1.13.2}
  longhorn: {enabled: true}
