# The proxy is never contacted. It is there because no_proxy is what a pivot once changed.
proxies:
  https_proxy: http://proxy.example.net:3128

units:
  monitoring: {enabled: true}
  logging: {enabled: true}

cluster_virtual_ip: 192.0.2.10

os_image_server: {ephemeral: true}

cluster:
  capm3:
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.20, end: 192.0.2.39, interface: eno1}
  control_plane:
    network_interfaces: {eno1: {type: phy}}
  machine_deployment_default:
    network_interfaces: {eno1: {type: phy}}
  # Three for a control plane, one for a worker, and a spare.
  baremetal_hosts:
    server-1:
      bmh_spec: {bootMACAddress: "02:00:00:00:00:01", bmc: {address: "redfish-virtualmedia://198.51.100.1/redfish/v1/Systems/1"}}
    server-2:
      bmh_spec: {bootMACAddress: "02:00:00:00:00:02", bmc: {address: "redfish-virtualmedia://198.51.100.2/redfish/v1/Systems/1"}}
    server-3:
      bmh_spec: {bootMACAddress: "02:00:00:00:00:03", bmc: {address: "redfish-virtualmedia://198.51.100.3/redfish/v1/Systems/1"}}
    server-4:
      bmh_spec: {bootMACAddress: "02:00:00:00:00:04", bmc: {address: "redfish-virtualmedia://198.51.100.4/redfish/v1/Systems/1"}}
    server-5:
      bmh_spec: {bootMACAddress: "02:00:00:00:00:05", bmc: {address: "redfish-virtualmedia://198.51.100.5/redfish/v1/Systems/1"}}
