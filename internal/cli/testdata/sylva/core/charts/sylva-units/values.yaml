faults: {leak: false, clone: false}
image_version: "1"
proxies: {https_proxy: "", no_proxy: ""}
ntp: {enabled: false}
cluster_chart_version: 1.0.0
extra_unit: false
cluster:
  name: management-cluster
  k8s_version: v1.31.8+rke2r1
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpr}
  control_plane_replicas: 3
  capm3: {image_key: plain}
