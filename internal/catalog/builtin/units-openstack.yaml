# OpenStack: the provider, and what a cluster needs to run there.

source_templates:
  openstack-resource-controller:
    spec:
      url: https://github.com/k-orc/openstack-resource-controller.git
      ref:
        tag: '{{ index .Values.units "capo-orc" "version" }}'

units:
  capo:
    info: {description: "The OpenStack infrastructure provider."}
    unit_templates: [provider]
    depends_on: {capo-orc: true}
    version: v0.14.7
    providers:
      InfrastructureProvider: {name: openstack, namespace: capo-system}

  capo-orc:
    info: {description: "The OpenStack Resource Controller, which the provider needs."}
    enabled: '{{ tuple . "capo" | include "unit-enabled" }}'
    bootstrap: '{{ tuple "local" (tuple . "capo" | include "coppice.uses-provider") | include "set-only-if" }}'
    version: v2.4.0
    repo: openstack-resource-controller
    kustomization_spec:
      path: ./dist
      # Deleting its CRDs would delete what they stand for in the cloud.
      prune: false
      wait: true
      _patches:
        - target: {kind: CustomResourceDefinition}
          patch: |
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata:
              name: any
              labels: {clusterctl.cluster.x-k8s.io: "", clusterctl.cluster.x-k8s.io/move: ""}
        - '{{ tuple . "orc-system" | include "coppice.proxy-patch" }}'

  openstack-cloud-controller:
    info: {description: "Initializes the Nodes of a cluster on OpenStack."}
    enabled: true
    enabled_conditions: ['{{ tuple . "capo" | include "coppice.uses-provider" }}']
    bootstrap: remote
    # It runs on the host's network, and before anything that minds an uninitialized Node.
    depends_on: {cluster: true}
    version: 2.34.2
    helm_repo_url: https://kubernetes.github.io/cloud-provider-openstack
    helmrelease_spec:
      chart:
        spec: {chart: openstack-cloud-controller-manager}
      targetNamespace: kube-system
      values:
        cluster:
          # The chart pastes it into YAML without quotes, where 0421 or no would not be text.
          name: >-
            {{ ternary (quote .Values.cluster.name) .Values.cluster.name
                 (regexMatch "^([0-9].*|y|n|yes|no|on|off|true|false|null)$" .Values.cluster.name) }}
        secret:
          create: false
          name: '{{ tuple . "kube-system" | include "coppice.cloud-config" }}'
        enabledControllers:
          - cloud-node
          - cloud-node-lifecycle
          # In a cloud without Octavia, this one would end the process.
          - '{{ tuple "service" (dig "openstack" "octavia" false .Values | toString | eq "true") | include "set-only-if" }}'
        nodeSelector:
          node-role.kubernetes.io/control-plane: '{{ if tuple . "cabpr" | include "coppice.uses-provider" }}true{{ end }}'
        tolerations: [{operator: Exists}]
        priorityClassName: system-cluster-critical
        # The chart's are kubeadm's folders, which nothing reads.
        extraVolumes: []
        extraVolumeMounts: []
        extraEnv: '{{ tuple . "kube-system" | include "coppice.proxy-env" }}'

  cinder-csi:
    info: {description: "Volumes from Cinder, as the default storage class."}
    enabled: true
    enabled_conditions: ['{{ tuple . "capo" | include "coppice.uses-provider" }}']
    unit_templates: [node-deps]
    version: 2.34.3
    upgrade: {order: after-machines, manifests: [storageClass.custom]}
    helm_repo_url: https://kubernetes.github.io/cloud-provider-openstack
    helmrelease_spec:
      chart:
        spec: {chart: openstack-cinder-csi}
      targetNamespace: kube-system
      values:
        clusterID: "{{ .Values.cluster.name }}"
        secret:
          enabled: true
          hostMount: false
          name: '{{ tuple . "kube-system" | include "coppice.cloud-config" }}'
        csi:
          provisioner: {topology: "false"}
          plugin:
            volumes: []
            volumeMounts: [{name: cloud-config, mountPath: /etc/config, readOnly: true}]
            extraEnv: '{{ tuple . "kube-system" | include "coppice.proxy-env" }}'
        storageClass:
          enabled: false
          custom: |
            apiVersion: storage.k8s.io/v1
            kind: StorageClass
            metadata:
              name: {{ dig "openstack" "storageClass" "name" "cinder-csi" .Values | quote }}
              annotations: {storageclass.kubernetes.io/is-default-class: "true"}
            provisioner: cinder.csi.openstack.org
            allowVolumeExpansion: true
            {{- with dig "openstack" "storageClass" "type" "" .Values }}
            parameters: {type: {{ quote . }}}
            {{- end }}
