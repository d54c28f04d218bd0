units:
  monitoring: {enabled: true}

cluster_virtual_ip: 192.0.2.11

cluster:
  capm3:
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.40, end: 192.0.2.59, interface: eno1}
  control_plane:
    network_interfaces: {eno1: {type: phy}}
  machine_deployment_default:
    network_interfaces: {eno1: {type: phy}}
  # Three for a control plane, one for a worker, and a spare.
  baremetal_hosts:
    server-1:
      bmh_spec: {bootMACAddress: "02:00:00:00:01:01", bmc: {address: "redfish-virtualmedia://198.51.100.11/redfish/v1/Systems/1"}}
    server-2:
      bmh_spec: {bootMACAddress: "02:00:00:00:01:02", bmc: {address: "redfish-virtualmedia://198.51.100.12/redfish/v1/Systems/1"}}
    server-3:
      bmh_spec: {bootMACAddress: "02:00:00:00:01:03", bmc: {address: "redfish-virtualmedia://198.51.100.13/redfish/v1/Systems/1"}}
    server-4:
      bmh_spec: {bootMACAddress: "02:00:00:00:01:04", bmc: {address: "redfish-virtualmedia://198.51.100.14/redfish/v1/Systems/1"}}
    server-5:
      bmh_spec: {bootMACAddress: "02:00:00:00:01:05", bmc: {address: "redfish-virtualmedia://198.51.100.15/redfish/v1/Systems/1"}}
