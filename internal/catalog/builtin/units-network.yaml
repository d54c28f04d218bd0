# Load balancers, ingress and secondary networks.

metallb_helm_values:
  frrk8s:
    enabled: '{{ if dig "metallb" "bgp_lbs" "l3_options" "" .Values }}{{ include "as-bool" true }}{{ else }}{{ include "as-bool" false }}{{ end }}'
  # kubeadm excludes control-plane nodes from load balancers, and a cluster may have no others.
  speaker: {ignoreExcludeLB: true}

unit_templates:
  metallb-objects:
    objects: '{{ tuple . (dig "units" "metallb" "helmrelease_spec" "targetNamespace" .Release.Namespace .Values) | include "coppice.metallb-objects" }}'

units:
  metallb:
    info: {description: "Addresses for Services of type LoadBalancer. It is on when metallb has a pool or a peer."}
    enabled: '{{ if dig "metallb" "l2_lbs" "" .Values }}true{{ else if dig "metallb" "bgp_lbs" "" .Values }}true{{ end }}'
    unit_templates: [base-deps]
    depends_on: {namespace-defs: true}
    version: 0.16.1
    helm_repo_url: https://metallb.github.io/metallb
    helm_base_values: '{{ dig "metallb_helm_values" dict .Values | include "preserve-type" }}'
    helmrelease_spec:
      chart:
        spec: {chart: metallb}
      targetNamespace: metallb-system
      driftDetection:
        # MetalLB writes its webhook's certificate there.
        ignore:
          - paths: [/spec/conversion]
            target: {kind: CustomResourceDefinition}

  metallb-resources:
    info: {description: "The pools, advertisements and peers under metallb."}
    enabled: '{{ tuple . "metallb" | include "unit-enabled" }}'
    unit_templates: [metallb-objects]
    depends_on: {metallb: true}

  ingress-nginx:
    info: {description: "Sylva's ingress controller, at an address from MetalLB or else at cluster_virtual_ip."}
    enabled: false
    unit_templates: [base-deps]
    depends_on:
      metallb-resources: '{{ tuple . "metallb-resources" | include "unit-enabled" }}'
    version: 4.15.1
    helm_repo_url: https://kubernetes.github.io/ingress-nginx
    helmrelease_spec:
      chart:
        spec: {chart: ingress-nginx}
      targetNamespace: ingress-nginx
      values:
        controller:
          replicaCount: 2
          service: &ingress-service
            type: '{{ if tuple . "metallb" | include "unit-enabled" }}LoadBalancer{{ else }}NodePort{{ end }}'
            externalIPs: |
              {{- $address := dig "cluster_virtual_ip" "" .Values }}
              {{- tuple (list $address) (and $address (not (tuple . "metallb" | include "unit-enabled"))) | include "set-only-if" }}

  traefik:
    info: {description: "An ingress controller to use in place of ingress-nginx."}
    enabled: false
    unit_templates: [base-deps]
    depends_on:
      metallb-resources: '{{ tuple . "metallb-resources" | include "unit-enabled" }}'
    version: 41.3.0
    helm_repo_url: https://traefik.github.io/charts
    helmrelease_spec:
      chart:
        spec: {chart: traefik}
      targetNamespace: traefik
      values:
        deployment: {replicas: 2}
        service:
          spec: *ingress-service

  multus:
    info: {description: "More than one network for a pod."}
    enabled: '{{ tuple . "sriov-network-operator" | include "unit-enabled" }}'
    unit_templates: [base-deps]
    # Its configuration stays on the nodes, where no pod would start without it.
    kustomization_spec: {prune: false}
    version: v4.2.418
    helm_repo_url: https://rke2-charts.rancher.io
    helmrelease_spec:
      chart:
        spec: {chart: rke2-multus}
      targetNamespace: kube-system

  sriov:
    info: {description: "Turns on sriov-network-operator and multus."}
    enabled: false
    unit_templates: [dummy]
    depends_on: {sriov-network-operator: true}

  sriov-network-operator:
    info: {description: "Virtual functions of network cards, for pods."}
    enabled: '{{ tuple . "sriov" | include "unit-enabled" }}'
    unit_templates: [base-deps]
    depends_on: {namespace-defs: true, multus: true}
    version: 1.6.0
    helm_repo_url: oci://ghcr.io/k8snetworkplumbingwg
    helmrelease_spec:
      chart:
        spec: {chart: sriov-network-operator-chart}
      targetNamespace: sriov-network-operator
      values:
        sriovOperatorConfig:
          deploy: true
          # By default it wants a worker role, which no provider gives a Node.
          configDaemonNodeSelector: {kubernetes.io/os: linux}
