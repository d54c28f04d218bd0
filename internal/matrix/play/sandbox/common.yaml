# Laid over both clusters of each of these sites. All that they name is made up, and only the sandbox can run it.
_internal:
  ci:
    image_build: current

cluster:
  k8s_version: 'v1.34.3{{ if eq .Values._internal.ci.bootstrap "rke2" }}+rke2r1{{ end }}'
  capi_providers:
    infra_provider: "{{ .Values._internal.ci.infra }}"
    bootstrap_provider: "{{ .Values._internal.ci.bootstrap_provider }}"
  control_plane_replicas: 1
  machine_deployments:
    md0: {replicas: 1}
