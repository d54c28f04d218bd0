format: 1
images:
  oci://images.example.net/plain:1:
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    attributes: {filename: plain.raw, sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, os: ubuntu, k8s-flavor: rke2, k8s-version: 1.31.8+rke2r1}
  oci://images.example.net/plain:2:
    digest: sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
    attributes: {filename: plain.raw, sha256: bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb, os: ubuntu, k8s-flavor: rke2, k8s-version: 1.31.8+rke2r1}
