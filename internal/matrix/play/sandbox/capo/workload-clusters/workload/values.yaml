units:
  monitoring: {enabled: true}

cluster_virtual_ip: 192.0.2.11

cluster:
  capo:
    flavor_name: m1.xlarge
    ssh_key_name: ci
    network_id: 00000000-0000-4000-8000-000000000000
