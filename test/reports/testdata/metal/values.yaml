os_images:
  node:
    sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    uri: https://images.example.net/node.raw
    filename: node.raw
    image-format: raw
    os: ubuntu
    k8s-flavor: rke2
    k8s-version: 1.34.3+rke2r1
os_image_server: {ephemeral: true}
cluster_virtual_ip: 192.0.2.2
metal3: {bootstrap_ip: 192.0.2.9}
proxies: {https_proxy: "http://old.example.net:3128"}
cluster:
  k8s_version: v1.34.3+rke2r1
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpr}
  capm3:
    os_image_selector: {os: ubuntu}
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.10, end: 192.0.2.29, interface: eth0}
  control_plane:
    rolloutStrategy: {rollingUpdate: {maxSurge: 0}}
    network_interfaces: {eth0: {type: phy}}
  machine_deployment_default:
    network_interfaces: {eth0: {type: phy}}
  machine_deployments:
    md0: {replicas: 2}
    md1: {replicas: 2}
    md2: {replicas: 2}
  baremetal_host_default:
    credentials: {username: admin, password: a-password}
  baremetal_hosts:
    host1: {bmh_spec: {bootMACAddress: "52:54:00:00:00:01", bmc: {address: "redfish-virtualmedia://203.0.113.1/1"}}}
    host2: {bmh_spec: {bootMACAddress: "52:54:00:00:00:02", bmc: {address: "redfish-virtualmedia://203.0.113.2/1"}}}
    host3: {bmh_spec: {bootMACAddress: "52:54:00:00:00:03", bmc: {address: "redfish-virtualmedia://203.0.113.3/1"}}}
    host4: {bmh_spec: {bootMACAddress: "52:54:00:00:00:04", bmc: {address: "redfish-virtualmedia://203.0.113.4/1"}}}
    host5: {bmh_spec: {bootMACAddress: "52:54:00:00:00:05", bmc: {address: "redfish-virtualmedia://203.0.113.5/1"}}}
    host6: {bmh_spec: {bootMACAddress: "52:54:00:00:00:06", bmc: {address: "redfish-virtualmedia://203.0.113.6/1"}}}
    host7: {bmh_spec: {bootMACAddress: "52:54:00:00:00:07", bmc: {address: "redfish-virtualmedia://203.0.113.7/1"}}}
    host8: {bmh_spec: {bootMACAddress: "52:54:00:00:00:08", bmc: {address: "redfish-virtualmedia://203.0.113.8/1"}}}
    host9: {bmh_spec: {bootMACAddress: "52:54:00:00:00:09", bmc: {address: "redfish-virtualmedia://203.0.113.9/1"}}}
