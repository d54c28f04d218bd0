openstack:
  floating_ip: 203.0.113.2
  external_network_id: 00000000-0000-4000-8000-000000000002
cluster:
  capi_providers: {infra_provider: capo}
  audit_policies:
    rules: [{level: Metadata, resources: [{group: "", resources: [secrets], resources_name: [token]}]}]
  capo:
    os_image_selector: {os: opensuse}
    ssh_key_name: operators
    network_id: 00000000-0000-4000-8000-000000000001
    control_plane_az: [zone-a, zone-b]
    rootVolume: {diskSize: 40, volumeType: ssd}
    extra:
      allowed_address_pairs: [{ip: 192.0.2.16/28}]
    clouds_yaml:
      clouds:
        capo_cloud:
          auth:
            auth_url: https://keystone.example.net/v3
            username: deployer
            password: 123456
            user_domain_name: Default
            project_name: telco
            project_domain_name: Default
          region_name: RegionOne
          verify: false
  machine_deployments:
    md0:
      capo: {failure_domain: zone-b, flavor_name: m1.large, additional_security_group_names: [storage]}
      network_interfaces:
        fast: {network: {name: sriov}, vnicType: direct}
os_images:
  opensuse-kubeadm:
    uri: https://images.example.net/opensuse-kubeadm.raw
    sha256: 1c6b6ce63acab4d107c486ffe262e18556eae5d1a1a420053b7c686ca578c0bc
    image-format: raw
    os: opensuse
    k8s-flavor: kubeadm
    k8s-version: 1.34.3
  opensuse-rke2:
    uri: https://images.example.net/opensuse-rke2.raw
    sha256: 48ba8172c2d3bd240952d2ded6364d99c2ae02eaf7ba8a127e1a0c0f06d07829
    image-format: raw
    os: opensuse
    k8s-flavor: rke2
    k8s-version: 1.34.3-rke2r1
  opensuse-ck8s:
    uri: https://images.example.net/opensuse-ck8s.raw
    sha256: c9343a83892ab9632aca8997aaf12f861d5cc9fb57eb5948f5f563a3c716572d
    image-format: raw
    os: opensuse
    k8s-flavor: ck8s
    k8s-version: 1.34.3
