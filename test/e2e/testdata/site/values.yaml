# Five machines behind a proxy, with a secret in the proxy's URL and in a node file.
cluster_virtual_ip: 192.0.2.10

proxies:
  https_proxy: http://operator:Zq7marker4Xk-proxy@proxy.example.net:3128
  no_proxy: .example.net

ntp: {enabled: true, servers: [ntp.example.net]}

cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capd, bootstrap_provider: cabpk}
  control_plane_replicas: 3
  machine_deployments:
    workers: {replicas: 1}
    extra: {replicas: 1}
