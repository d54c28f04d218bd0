# Bare metal: the provider, and the operator and Ironic that drive the hosts.

source_templates:
  baremetal-operator:
    spec:
      url: https://github.com/metal3-io/baremetal-operator.git
      ref:
        tag: '{{ index .Values.units "metal3-crds" "version" }}'

units:
  capm3:
    info: {description: "The Metal3 infrastructure provider, and its address manager."}
    unit_templates: [provider]
    depends_on:
      metal3: '{{ tuple . "metal3" | include "unit-enabled" }}'
    version: v1.13.2
    providers:
      IPAMProvider: {name: metal3, namespace: metal3-ipam-system}
      InfrastructureProvider:
        name: metal3
        namespace: capm3-system
        # A host then keeps its address when its machine is replaced.
        variables: {ENABLE_BMH_NAME_BASED_PREALLOCATION: "true"}

  # The chart has these too, where Flux cannot label them.
  metal3-crds:
    info: {description: "The Bare Metal Operator's CRDs, labelled so that spare hosts move at the pivot."}
    enabled: '{{ tuple . "metal3" | include "unit-enabled" }}'
    bootstrap: '{{ tuple "local" (tuple . "capm3" | include "coppice.uses-provider") | include "set-only-if" }}'
    version: v0.13.2
    repo: baremetal-operator
    kustomization_spec:
      path: ./config/base/crds/bases
      # Deleting the CRD would deprovision every host.
      prune: false
      wait: true
      _patches:
        - target: {kind: CustomResourceDefinition}
          patch: '[{"op": "add", "path": "/metadata/labels", "value": {"clusterctl.cluster.x-k8s.io": ""}}]'
        - target: {kind: CustomResourceDefinition, name: "(baremetalhosts|hardwaredata).metal3.io"}
          patch: '[{"op": "add", "path": "/metadata/labels/clusterctl.cluster.x-k8s.io~1move", "value": ""}]'
        - target: {kind: CustomResourceDefinition, name: baremetalhosts.metal3.io}
          patch: '[{"op": "add", "path": "/metadata/labels/clusterctl.cluster.x-k8s.io~1move-hierarchy", "value": ""}]'

  metal3:
    info: {description: "The Bare Metal Operator and Ironic."}
    enabled: '{{ tuple . "capm3" | include "unit-enabled" }}'
    bootstrap: '{{ tuple "local" (tuple . "capm3" | include "coppice.uses-provider") | include "set-only-if" }}'
    depends_on: {cert-manager: true, metal3-crds: true}
    version: 0.13.1
    helm_repo_url: https://suse-edge.github.io/charts
    helmrelease_spec:
      chart:
        spec: {chart: metal3}
      targetNamespace: metal3-system
      timeout: 30m
      install: {crds: Skip}
      upgrade: {crds: Skip}
      _postRenderers:
        - kustomize:
            patches:
              # The operator and the agent's ramdisk read the authority once, and cert-manager would give it a new key every 60 days.
              # With its key kept, all that it has signed stays valid. Naming its usages has it issued again at once: a new duration does not.
              - target: {group: cert-manager.io, kind: Certificate, name: ironic-cacert}
                patch: |
                  apiVersion: cert-manager.io/v1
                  kind: Certificate
                  metadata: {name: ironic-cacert}
                  spec:
                    duration: 175200h
                    privateKey: {rotationPolicy: Never}
                    usages: [cert sign, digital signature, key encipherment]
              # Pods that hold an earlier key start again.
              - target: {kind: Deployment}
                patch: |
                  apiVersion: apps/v1
                  kind: Deployment
                  metadata: {name: any}
                  spec:
                    template:
                      metadata:
                        annotations: {coppice.dev/authority: fixed-key}
      # Ironic and the operator only talk to hosts and to each other, so they get no proxy.
      values:
        global:
          ironicIP: '{{ include "coppice.ironic-address" . }}'
          provisioningInterface: eth0
        metal3-ironic:
          baremetaloperator:
            # Docker forwards the bootstrap machine's ports to those of kind's node.
            ironichostNetwork: '{{ include "coppice.on-kind" . | include "as-bool" }}'
          service:
            # kube-vip holds the address, so no load balancer is needed. The chart gives a ClusterIP no externalIPs.
            type: NodePort
            externalIPs: |
              {{- $addresses := list (include "coppice.ironic-address" .) }}
              {{- if not (include "coppice.on-kind" .) }}
                {{- $addresses = append $addresses (dig "cluster_virtual_ip" "" .Values) }}
              {{- end }}
              {{- $addresses | compact | uniq | include "preserve-type" }}
