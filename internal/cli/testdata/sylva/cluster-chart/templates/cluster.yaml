{{- if not (has "baremetal-hosts" (.Values.resource_groups | default list)) }}
{{- $image := index .Values.os_images .Values.capm3.image_key }}
{{- $template := dict "apiVersion" "infrastructure.cluster.x-k8s.io/v1beta1" "kind" "Metal3MachineTemplate" "name" (print .Values.name "-" (trunc 6 $image.sha256)) }}
apiVersion: {{ $template.apiVersion }}
kind: {{ $template.kind }}
metadata: {name: {{ $template.name }}}
spec: {template: {spec: {image: {checksum: {{ $image.sha256 }}}}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata: {name: {{ .Values.name }}-control-plane}
spec:
  replicas: {{ .Values.control_plane_replicas }}
  version: {{ .Values.k8s_version }}
  machineTemplate: {infrastructureRef: {{ toJson $template }}}
  kubeadmConfigSpec:
    clusterConfiguration: {apiServer: {extraArgs: {flavour: {{ .Values.flavour | default "plain" }}}}}
{{- range $name, $pool := .Values.machine_deployments }}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata: {name: {{ $.Values.name }}-{{ $name }}}
spec:
  replicas: {{ $pool.replicas }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}
  template: {spec: {version: {{ $.Values.k8s_version }}, infrastructureRef: {{ toJson $template }}}}
{{- end }}
{{- end }}
