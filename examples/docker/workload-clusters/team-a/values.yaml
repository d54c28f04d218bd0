# A workload cluster, with a built-in add-on and a unit of its own.

cluster:
  k8s_version: v1.34.3
  control_plane_replicas: 1
  machine_deployments:
    md0:
      replicas: 2

units:
  local-path-provisioner: {enabled: true}

  greeting:
    enabled: true
    unit_templates: [base-deps]
    objects:
      message:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: greeting, namespace: default}
        data:
          text: Hello from {{ .Values.cluster.name }}
