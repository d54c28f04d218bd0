{{- $v := .Values }}
{{- $own := $v.proxies.no_proxy }}
{{- $noProxy := $own }}
{{- if eq $v.context "bootstrap" }}
  {{- $kind := (lookup "v1" "ConfigMap" "kube-system" "kubeadm-config" | dig "data" "ClusterConfiguration" "" | fromYaml).networking }}
  {{- $noProxy = print $own "," $kind.podSubnet "," $kind.serviceSubnet }}
  {{- if $v.faults.leak }}{{ $own = print $own "," $kind.podSubnet (default "" $kind.serviceSubnets) }}{{ end }}
{{- end }}
{{- if eq $v.context "workload" }}{{ $_ := set $v.cluster "name" .Release.Namespace }}{{ end }}
{{- if eq $v.proxies.no_proxy "refused" }}{{ fail (print "cannot use " $v.proxies.https_proxy) }}{{ end }}
{{- tuple $v.cluster (dict "ntp" $v.ntp "proxies" (dict "https_proxy" $v.proxies.https_proxy "no_proxy" $own)) | include "merge-append" }}
{{- $_ := set $v "mgmt_cluster_state_values" (dict "faults" $v.faults "ntp" $v.ntp) }}
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy-env-vars}
data: {https_proxy: {{ quote $v.proxies.https_proxy }}, no_proxy: {{ quote $noProxy }}, unused: {{ $v.context }}}
---
apiVersion: v1
kind: Secret
metadata: {name: sylva-units-values}
stringData: {values: {{ toYaml $v | quote }}}
---
apiVersion: v1
kind: Secret
metadata: {name: cluster-values, labels: {sylva-units.unit: cluster}}
stringData: {VALUES_B64: {{ toYaml $v.cluster | b64enc }}}

{{- $flux := dict "path" "./kustomize-units/flux" "postBuild" (dict "substituteFrom" (list (dict "kind" "ConfigMap" "name" "proxy-env-vars"))) }}
{{- if eq $v.context "bootstrap" }}
  {{- $_ := set $flux.postBuild "substitute" (dict "no_proxy" $own) }}
  {{- include "unit" (list "management-cluster-flux" (set $flux "kubeConfig" (dict "secretRef" (dict "name" "target")))) }}
{{- else if eq $v.context "management" }}
  {{- include "unit" (list "flux-system" $flux) }}
  {{- include "unit" (list "capi" (dict "path" "./kustomize-units/capi")) }}
  {{- include "unit" (list "login" (dict "path" "./login" "postBuild" (dict "substitute" (dict "SALT" (randAlphaNum 8))))) }}
{{- end }}
{{- if $v.extra_unit }}{{ include "unit" (list "extra" (dict "path" "./extra")) }}{{ end }}

{{- $image := dict "uri" (print "oci://images.example.net/plain:" $v.image_version) "sylva_dib_image" true }}
{{- $images := dict "op" "add" "path" "/data/images.yaml" "value" (toYaml (dict "os_images" (dict "plain" $image))) }}
{{- include "unit" (list "os-images-info" (dict "path" "./job" "patches" (list (include "patch" (list "ConfigMap" $images) | fromJson)))) }}

{{- $info := and $v.faults.clone (eq $v.context "workload") | ternary "kyverno-cloned-os-images-info-capm3" "os-images-info" }}
{{- $spec := dict "chart" (dict "spec" (dict "version" $v.cluster_chart_version)) "valuesFrom" (list (dict "kind" "ConfigMap" "name" $info)) "postRenderers" $v.post_renderers "releaseName" $v.release_name }}
{{- $secret := dict "op" "add" "path" "/spec/valuesFrom/0" "value" (dict "kind" "Secret" "name" "helm-unit-values-cluster") }}
{{- $patch := include "patch" (list "HelmRelease" (dict "op" "replace" "path" "/spec" "value" $spec) $secret) | fromJson }}
{{- $from := dict "substituteFrom" (list (dict "kind" "Secret" "name" "cluster-values")) }}
{{- include "unit" (list "cluster" (dict "path" "./kustomize-units/helmrelease-generic" "patches" (list $patch) "postBuild" $from)) }}
