# What the secrets of common.yaml belong to, and the secrets that a file of plain values can hold.
proxies:
  https_proxy: $URL
metallb:
  bgp_lbs:
    address_pools:
      services: {addresses: [192.0.2.64/28]}
    l3_options:
      bgp_peers:
        router: {local_asn: 64512, peer_asn: 64513, peer_address: 192.0.2.1, advertised_pools: [services]}
source_templates:
  own:
    spec: {url: "https://git.example.net/own.git", ref: {tag: v1}}
units:
  chart:
    enabled: true
    helm_repo_url: https://charts.example.net
    helmrelease_spec:
      chart: {spec: {chart: example, version: 1.0.0}}
      values:
        encoded: '{{ .Values._internal.token | b64enc }}'
        hashed: '{{ .Values._internal.token | sha256sum }}'
        address: $URL
  folder:
    enabled: true
    repo: own
    kustomization_spec: {path: ./example}
  objects:
    enabled: true
    objects:
      login: {apiVersion: v1, kind: Secret, metadata: {name: login}}
cluster:
  additional_files:
    /etc/example/computed: {content: 'pin={{ .Values._internal.pin }} {{ toJson .Values._internal.token }}'}
