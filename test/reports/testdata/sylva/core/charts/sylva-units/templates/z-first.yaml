{{- /* Helm renders the last name first, so units.yaml finds these values. */}}
{{- $installed := not (empty (lookup "kustomize.toolkit.fluxcd.io/v1" "Kustomization" .Release.Namespace "sylva-units-status")) }}
{{- $_ := set .Values "_internal" (dict "state" (dict "is_upgrade" $installed)) }}
{{- $_ := set .Values "units" (dict "cluster-pause" dict) }}
{{- $_ := set .Values.cluster "freeze_first_node_files" (and $installed (not .Values.thaw)) }}
{{- with .Values.calico_helm_values }}{{ $_ := set $.Values.cluster "cni" (dict "calico" (dict "helm_values" .)) }}{{ end }}
{{- if .Values.faults.proxies }}{{ $_ := set .Values "shared_workload_clusters_values" (dict "proxies" .Values.proxies) }}{{ end }}
