# The defaults of every cluster. Those that reach machines never change.

cluster_virtual_ip: ""
cluster_domain: sylva
capd_docker_host: unix:///var/run/docker.sock

display_external_ip: '{{ dig "openstack" "floating_ip" "" .Values | default (dig "cluster_virtual_ip" "" .Values) }}'

metal3:
  bootstrap_ip: ""
  external_bootstrap_ip: ""

openstack:
  external_network_id: ""
  floating_ip: ""
  storageClass: {name: cinder-csi, type: ""}
  control_plane_affinity_policy: soft-anti-affinity
  worker_affinity_policy: soft-anti-affinity

os_images: {}
sylva_diskimagebuilder_version: 0.4.12
sylva_base_oci_registry: oci://registry.gitlab.com/sylva-projects
os_images_oci_registries:
  sylva:
    url: "{{ .Values.sylva_base_oci_registry }}/sylva-elements/diskimage-builder"
    tag: "{{ .Values.sylva_diskimagebuilder_version }}"
    cosign_publickey: "{{ .Values.security.os_images.cosign_public_key }}"

# The key is Sylva's.
security:
  default_cosign_public_key: |
    -----BEGIN PUBLIC KEY-----
    MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEcuuLszwy0u7y394KY6GW1BgjfaU6
    aK7e95MV+ikZnRfR5EHtqEk1tScNhMqQJMpuFs3QH1TVBr6TIWVLx5cUtg==
    -----END PUBLIC KEY-----
  os_images:
    cosign_public_key: '{{ dig "security" "default_cosign_public_key" "" .Values }}'

metallb: {}
metallb_helm_values: {}

proxies:
  http_proxy: ""
  https_proxy: ""
  no_proxy: ""

no_proxy_additional:
  10.0.0.0/8: true
  172.16.0.0/12: true
  192.168.0.0/16: true
  localhost: true
  127.0.0.1: true
  .svc: true
  .cluster.local: true
  .cluster.local.: true
  ".{{ .Values.cluster_domain }}": true

ntp:
  enabled: false
  servers: []

registry_mirrors:
  default_settings:
    capabilities: [pull, resolve]

flux:
  source: {concurrent: 10, log_level: info}
  kustomize: {concurrent: 10, log_level: info}
  helm: {concurrent: 10, log_level: info}

calico_helm_values:
  installation:
    calicoNetwork:
      bgp: Disabled
      ipPools: |
        {{- $pools := list }}
        {{- range .Values.cluster.cluster_pods_cidrs }}
          {{- $pools = append $pools (dict "cidr" . "encapsulation" "VXLAN" "natOutgoing" "Enabled") }}
        {{- end }}
        {{- include "preserve-type" $pools }}
      # By itself Calico takes a node's last interface, which may be on a network that other nodes lack. It allows one method.
      nodeAddressAutodetectionV4: |
        {{- $wanted := false }}
        {{- range .Values.cluster.cluster_pods_cidrs }}
          {{- $wanted = or $wanted (not (contains ":" .)) }}
        {{- end }}
        {{- $own := dig "units" "calico" "helmrelease_spec" "values" "installation" "calicoNetwork" "nodeAddressAutodetectionV4" "" .Values }}
        {{- tuple (dict "kubernetes" "NodeInternalIP") (and $wanted (not $own)) | include "set-only-if" }}
  apiServer: {enabled: false}
  goldmane: {enabled: false}
  whisker: {enabled: false}

cluster:
  k8s_version: '{{ include "coppice.k8s-version" . }}'
  capi_providers:
    infra_provider: capd
    bootstrap_provider: cabpk
  control_plane_replicas: 3
  cluster_virtual_ip: "{{ .Values.cluster_virtual_ip }}"
  cluster_pods_cidrs: [100.72.0.0/16]
  cluster_services_cidrs: [100.73.0.0/16]
  proxies:
    http_proxy: '{{ dig "proxies" "http_proxy" "" .Values }}'
    https_proxy: '{{ dig "proxies" "https_proxy" "" .Values }}'
    no_proxy: '{{ include "sylva-units.no_proxy" (tuple .) }}'
  ntp: '{{ dig "ntp" dict .Values | include "preserve-type" }}'
  registry_mirrors: '{{ dig "registry_mirrors" dict .Values | include "preserve-type" }}'
  kubelet_extra_args:
    max-pods: '{{ if eq .Values.cluster.capi_providers.infra_provider "capm3" }}500{{ else }}210{{ end }}'
  cis_profile: cis
  air_gapped: false
  default_node_class: generic
  images:
    kube_vip: {repository: ghcr.io/kube-vip/kube-vip, tag: v0.9.1}
  capm3:
    machine_image_checksum_type: sha256
    default_network_settings: {mtu: 1500}
  machine_deployment_default:
    machine_deployment_spec:
      strategy:
        rollingUpdate:
          # Bare metal seldom has a spare host to surge to.
          maxSurge: '{{ ternary 0 1 (eq .Values.cluster.capi_providers.infra_provider "capm3") | include "preserve-type" }}'
          maxUnavailable: '{{ ternary 1 0 (eq .Values.cluster.capi_providers.infra_provider "capm3") | include "preserve-type" }}'

units_enabled_default: false

git_repo_spec_default: {interval: 24h}
oci_repo_spec_default: {interval: 24h}
helm_repo_spec_default: {interval: 24h}

unit_kustomization_spec_default:
  interval: 1h
  retryInterval: 10s
  timeout: 30s
  prune: true

unit_helmrelease_spec_default:
  interval: 1h
  timeout: 10m
  driftDetection: {mode: enabled}
  install:
    createNamespace: true
    # By default Flux gives up on a failed release, even once the cause has passed.
    strategy: {name: RetryOnFailure, retryInterval: 1m}
  upgrade:
    crds: CreateReplace
    strategy: {name: RetryOnFailure, retryInterval: 1m}

unit_templates:
  # For a unit that installs nothing, and only gathers dependencies.
  dummy:
    objects: {}
  # For add-ons: wait until the machines are there and have stopped changing.
  base-deps:
    depends_on:
      calico: '{{ tuple . "calico" | include "unit-enabled" }}'
      cluster-machines-ready: '{{ tuple . "cluster-machines-ready" | include "unit-enabled" }}'
