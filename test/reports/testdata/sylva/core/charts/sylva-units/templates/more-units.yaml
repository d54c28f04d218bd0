apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: sylva-core}
spec: {ref: {{ .Values.core_tag | empty | ternary (dict "commit" "CURRENT_COMMIT") (dict "tag" .Values.core_tag) | toJson }}}
{{- if not .Values.no_hosts_unit }}{{ include "unit" (list "cluster-bmh" (dict "path" "./hosts")) }}{{ end }}
{{- if eq .Values.context "management" }}
  {{- $image := dict "name" "controller" "newTag" (.Values.cabpr_version | default "v1") }}
  {{- $variables := dict "substitute" (dict "GATE" (.Values.cabpr_gate | default "off")) }}
  {{- if not .Values.no_cabpr }}{{ include "unit" (list "cabpr" (dict "path" "./kustomize-units/cabpr" "images" (list $image) "postBuild" $variables)) }}{{ end }}
  {{- if and .Values._internal.state.is_upgrade .Values.cabpr_version }}{{ include "unit" (list "cluster-pause" (dict "path" "./job")) }}{{ end }}
{{- end }}
