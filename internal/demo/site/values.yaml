# A management cluster on bare metal, behind a proxy. Its addresses and its image are made up.
cluster_virtual_ip: 192.0.2.10

proxies:
  https_proxy: http://proxy.example.net:3128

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
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.20, end: 192.0.2.29, interface: eno1}
  control_plane:
    network_interfaces: {eno1: {type: phy}}
  machine_deployments:
    workers:
      replicas: 1
      network_interfaces: {eno1: {type: phy}}
  baremetal_hosts:
    server-1:
      bmh_spec: {bootMACAddress: "02:00:00:00:00:01", bmc: {address: "redfish-virtualmedia://198.51.100.1/redfish/v1/Systems/1"}}
    server-2:
      bmh_spec: {bootMACAddress: "02:00:00:00:00:02", bmc: {address: "redfish-virtualmedia://198.51.100.2/redfish/v1/Systems/1"}}
    server-3:
      bmh_spec: {bootMACAddress: "02:00:00:00:00:03", bmc: {address: "redfish-virtualmedia://198.51.100.3/redfish/v1/Systems/1"}}

units:
  capi: {version: v1.14.2}
  capm3: {version: v1.13.2}

os_image_server: {ephemeral: true}
