# Written by `coppice images lock`.
format: 1
images:
  oci://registry.example.net/images/ubuntu-noble-plain-rke2-1-31-8:0.4.12:
    digest: sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
    attributes:
      filename: ubuntu-noble-plain-rke2-1-31-8.raw
      hardened: "false"
      image-format: raw
      k8s-flavor: rke2
      k8s-version: 1.31.8+rke2r1
      os: ubuntu
      os-version: "24.04"
      sha256: 42f0d64e247aa6f9e593f45ee159b2bdc8f7ba3f1f65952e75d9d2f6047b0cc1
