# A management cluster in Docker. `coppice init` writes a site for the other providers.

ntp: # With real Docker, set enabled to false: its provider boots no machine that has NTP.
  enabled: true
  servers: [192.0.2.1]

cluster:
  k8s_version: v1.34.3
  capi_providers:
    infra_provider: capd
    bootstrap_provider: cabpk
  control_plane_replicas: 3
  machine_deployments:
    md0: {replicas: 2}

units:
  capi: {version: v1.14.2}
