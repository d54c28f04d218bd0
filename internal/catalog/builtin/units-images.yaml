# What the image server, and anyone who asks, knows of a cluster's OS images.

units:
  os-images-info:
    info: {description: "A ConfigMap of the cluster's OS images."}
    enabled: '{{ has .Values.cluster.capi_providers.infra_provider (list "capm3" "capo") }}'
    bootstrap: local
    runs_on: management
    objects: '{{ include "coppice.os-images-info" . }}'

  cluster:
    depends_on:
      os-images-info: '{{ tuple . "os-images-info" | include "unit-enabled" }}'
