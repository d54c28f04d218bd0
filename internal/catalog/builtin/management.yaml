# What only the management cluster has.

cluster:
  name: management-cluster
  capd:
    docker_host_socket: >-
      {{ tuple (trimPrefix "unix://" .Values.capd_docker_host) (hasPrefix "unix://" .Values.capd_docker_host) | include "set-only-if" }}

units:
  flux-system: {enabled: true}
  management-cluster-flux:
    enabled: '{{ tuple . "flux-system" | include "unit-enabled" }}'
  cert-manager:
    enabled: true
    depends_on: {flux-system: true}
  capi-operator: {enabled: true}
  capi: {enabled: true}
  cabpk:
    enabled: '{{ tuple . "cabpk" | include "coppice.uses-provider" }}'
  cabpr:
    enabled: '{{ tuple . "cabpr" | include "coppice.uses-provider" }}'
  cabpck:
    enabled: '{{ tuple . "cabpck" | include "coppice.uses-provider" }}'
  capd:
    enabled: '{{ tuple . "capd" | include "coppice.uses-provider" }}'
  capo:
    enabled: '{{ tuple . "capo" | include "coppice.uses-provider" }}'
  capm3:
    enabled: '{{ tuple . "capm3" | include "coppice.uses-provider" }}'
  cluster:
    depends_on:
      "{{ .Values.cluster.capi_providers.infra_provider }}": true
      "{{ .Values.cluster.capi_providers.bootstrap_provider }}": true
