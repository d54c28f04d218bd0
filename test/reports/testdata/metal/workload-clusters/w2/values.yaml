os_images:
  node:
    sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    uri: https://images.example.net/node.raw
    filename: node.raw
    image-format: raw
    os: ubuntu
    k8s-flavor: rke2
    k8s-version: 1.34.3+rke2r1
cluster_virtual_ip: 192.0.2.4
cluster: {capm3: {networks: {primary: {start: 192.0.2.120, end: 192.0.2.129}}}}
