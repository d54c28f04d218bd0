# The proxy is never contacted. It is there because no_proxy is what a pivot once changed.
proxies:
  https_proxy: http://proxy.example.net:3128
  no_proxy: 192.0.2.0/24

units:
  monitoring: {enabled: true}
  logging: {enabled: true}

cluster_virtual_ip: 192.0.2.10

cluster:
  capo:
    flavor_name: m1.xlarge
    ssh_key_name: ci
    network_id: 00000000-0000-4000-8000-000000000000
