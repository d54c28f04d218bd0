# What only a workload cluster has.

cluster_domain: "{{ .Release.Namespace }}.sylva"

cluster:
  name: "{{ .Release.Namespace }}"

units:
  cert-manager:
    unit_templates: [base-deps]
