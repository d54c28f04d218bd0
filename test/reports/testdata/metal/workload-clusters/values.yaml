cluster:
  k8s_version: v1.34.3+rke2r1
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpr}
  capm3:
    os_image_selector: {os: ubuntu}
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, interface: eth0}
  control_plane:
    rolloutStrategy: {rollingUpdate: {maxSurge: 0}}
    network_interfaces: {eth0: {type: phy}}
  machine_deployment_default:
    network_interfaces: {eth0: {type: phy}}
  machine_deployments:
    md0: {replicas: 1}
