# A workload cluster. It has the management cluster's image key, and says itself which build that is.
cluster_virtual_ip: 192.0.2.11

os_images:
  ubuntu:
    uri: https://images.example.net/build-1/ubuntu.raw
    sha256: "1111111111111111111111111111111111111111111111111111111111111111"
    image-format: raw

cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpk}
  control_plane_replicas: 1
  capm3:
    image_key: ubuntu
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.30, end: 192.0.2.39, interface: eno1}
  control_plane:
    network_interfaces: {eno1: {type: phy}}
  baremetal_hosts:
    edge-1:
      bmh_spec: {bootMACAddress: "02:00:00:00:01:01", bmc: {address: "redfish-virtualmedia://198.51.100.11/redfish/v1/Systems/1"}}
    # A control plane of one is replaced onto a spare.
    edge-2:
      bmh_spec: {bootMACAddress: "02:00:00:00:01:02", bmc: {address: "redfish-virtualmedia://198.51.100.12/redfish/v1/Systems/1"}}
