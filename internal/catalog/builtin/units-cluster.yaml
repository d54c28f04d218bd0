# The cluster itself, and what it needs to run pods.

source_templates:
  flux-manifests:
    kind: OCIRepository
    spec:
      url: oci://ghcr.io/fluxcd/flux-manifests
      ref:
        tag: '{{ index .Values.units "flux-system" "version" }}'

unit_templates:
  # For what a new cluster gets from kind, and needs a pod network for.
  node-deps:
    bootstrap: remote
    depends_on:
      cluster: true
      calico: '{{ tuple . "calico" | include "unit-enabled" }}'
      openstack-cloud-controller: '{{ tuple . "openstack-cloud-controller" | include "unit-enabled" }}'

  privileged-namespaces:
    objects: |
      {{- $objects := dict }}
      {{- range $unit := list "logging" "longhorn" "metallb" "monitoring" "sriov-network-operator" }}
        {{- if tuple $ $unit | include "unit-enabled" }}
          {{- $name := dig "units" $unit "helmrelease_spec" "targetNamespace" $.Release.Namespace $.Values }}
          {{- $metadata := dict "name" $name "labels" (dict "pod-security.kubernetes.io/enforce" "privileged") }}
          {{- $_ := set $objects $name (dict "apiVersion" "v1" "kind" "Namespace" "metadata" $metadata) }}
        {{- end }}
      {{- end }}
      {{- include "preserve-type" $objects }}

units:
  namespace-defs:
    info: {description: "The namespaces whose pods need more than the restricted security level."}
    enabled: >-
      {{ or (tuple . "logging" | include "unit-enabled") (tuple . "longhorn" | include "unit-enabled") (tuple . "metallb" | include "unit-enabled")
            (tuple . "monitoring" | include "unit-enabled") (tuple . "sriov-network-operator" | include "unit-enabled") }}
    unit_templates: [privileged-namespaces]
    bootstrap: remote
    depends_on: {cluster: true}
    # Deleting a namespace would take its volumes with it.
    kustomization_spec: {prune: false}

  cluster:
    info: {description: "The Cluster API objects. Ready once the API answers."}
    enabled: true
    bootstrap: local
    runs_on: management

  cluster-ready:
    info: {description: "Ready once the control plane is whole and up to date."}
    enabled: true
    bootstrap: local
    runs_on: management
    depends_on: {cluster: true}

  cluster-machines-ready:
    info: {description: "Ready once every machine is there and up to date."}
    enabled: true
    bootstrap: local
    runs_on: management
    depends_on: {cluster-ready: true}

  calico:
    info: {description: "The pod network."}
    enabled: true
    bootstrap: remote
    depends_on: {cluster: true}
    version: v3.31.7
    upgrade:
      order: before-machines
      # Old nodes could not carry the larger packets.
      raised_after_machines: [installation.calicoNetwork.mtu]
    helm_repo_url: https://docs.tigera.io/calico/charts
    helmrelease_spec:
      chart:
        spec: {chart: tigera-operator}
      targetNamespace: tigera-operator
      driftDetection:
        # The operator writes its defaults into the list, and the distribution that it detects over the chart's empty one.
        ignore:
          - paths: [/spec/calicoNetwork/ipPools, /spec/kubernetesProvider]
            target: {kind: Installation}
      # The chart only installs the operator, which reports a version once every node runs it.
      healthCheckExprs: |
        {{- $unit := .Values.units.calico }}
        {{- $own := or (dig "calico_helm_values" "tigeraOperator" "version" "" .Values) (dig "helmrelease_spec" "values" "tigeraOperator" "version" "" $unit)
                       (dig "helmrelease_spec" "chart" "spec" "version" "" $unit) (dig "helm_chart_versions" "" $unit)
                       (ne (dig "helmrelease_spec" "chart" "spec" "chart" "" $unit) "tigera-operator") }}
        {{- $version := dig "version" "" $unit | toString }}
        {{- $current := printf "has(status.calicoVersion) && status.calicoVersion == 'v%s'" (trimPrefix "v" $version) }}
        {{- $check := dict "apiVersion" "operator.tigera.io/v1" "kind" "Installation" "current" $current }}
        {{- tuple (list $check) (and (not $own) (regexMatch "^v?[0-9]+[.][0-9]+[.][0-9]+$" $version)) | include "set-only-if" }}
      values:
        tolerations: '{{ tuple . "tolerations" | include "coppice.calico" }}'
        installation:
          calicoNetwork:
            mtu: '{{ tuple . "installation.calicoNetwork.mtu" | include "coppice.calico" }}'
          typhaDeployment:
            spec:
              template:
                spec:
                  tolerations: '{{ tuple . "installation.typhaDeployment.spec.template.spec.tolerations" | include "coppice.calico" }}'
    helm_base_values: '{{ dig "calico_helm_values" dict .Values | include "preserve-type" }}'

  flux-system:
    info: {description: "Flux, from its published manifests."}
    bootstrap: local
    version: v2.9.4
    repo: flux-manifests
    kustomization_spec:
      path: ./
      # Flux must outlive the Kustomization that installs it.
      prune: false
      deletionPolicy: Orphan
      wait: true
      _patches: '{{ include "coppice.flux-patches" . }}'

  management-cluster-flux:
    info: {description: "Puts flux-system on the new management cluster, during bootstrap."}
    bootstrap: remote
    stands_for: flux-system
    depends_on:
      cluster: true
      calico: '{{ tuple . "calico" | include "unit-enabled" }}'
      openstack-cloud-controller: '{{ tuple . "openstack-cloud-controller" | include "unit-enabled" }}'
      cinder-csi: '{{ tuple . "cinder-csi" | include "unit-enabled" }}'
      local-path-provisioner: '{{ tuple . "local-path-provisioner" | include "unit-enabled" }}'
      longhorn: '{{ tuple . "longhorn" | include "unit-enabled" }}'
