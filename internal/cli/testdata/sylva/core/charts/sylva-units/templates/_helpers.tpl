{{- /* No Go helper knows this version. */}}
{{- define "merge-append" }}{{ $_ := mergeOverwrite (first .) (last .) }}{{ end }}

{{- define "unit" }}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: {{ first . }}
  labels: {sylva-units.unit: {{ first . }}}
spec: {{ merge (last .) (dict "interval" "1h" "prune" true "sourceRef" (dict "kind" "GitRepository" "name" "sylva-core")) | toYaml | nindent 2 }}
{{- end }}

{{- define "patch" }}{{ dict "target" (dict "kind" (first .)) "patch" (rest . | toYaml) | toJson }}{{ end }}
