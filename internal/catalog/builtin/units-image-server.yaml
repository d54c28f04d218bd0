# The server from which bare-metal hosts download OS images.

os_image_server:
  size: 100Gi

units:
  # It must not depend on the storage, which waits for the cluster, which waits for its images.
  os-image-server:
    info: {description: "Downloads, verifies and serves the OS images of every bare-metal cluster."}
    enabled: '{{ tuple . "capm3" | include "unit-enabled" }}'
    bootstrap: '{{ tuple "local" (tuple . "capm3" | include "coppice.uses-provider") | include "set-only-if" }}'
    depends_on:
      metal3: '{{ tuple . "metal3" | include "unit-enabled" }}'
    objects:
      namespace:
        apiVersion: v1
        kind: Namespace
        # Ironic is there too.
        metadata: {name: metal3-system, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}
      account:
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: os-image-server, namespace: metal3-system}
      cluster-role:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: os-image-server}
        rules:
          - {apiGroups: [""], resources: [configmaps], resourceNames: [os-images-info, kyverno-cloned-os-images-info-capm3], verbs: [list, watch]}
          - {apiGroups: [""], resources: [secrets], resourceNames: [os-images-sources], verbs: [get]}
          - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [metal3machinetemplates, metal3machines], verbs: [list]}
          - {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [list]}
      cluster-role-binding:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: os-image-server}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: os-image-server}
        subjects: [{kind: ServiceAccount, name: os-image-server, namespace: metal3-system}]
      role:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: os-image-server, namespace: metal3-system}
        rules:
          - {apiGroups: [""], resources: [configmaps], verbs: [create]}
          - {apiGroups: [""], resources: [configmaps], resourceNames: [os-image-server], verbs: [get, update]}
          - {apiGroups: [""], resources: [configmaps], resourceNames: [os-image-server-prune], verbs: [get, watch]}
      role-binding:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: os-image-server, namespace: metal3-system}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: os-image-server}
        subjects: [{kind: ServiceAccount, name: os-image-server, namespace: metal3-system}]
      certificate: '{{ tuple . "certificate" | include "coppice.image-server" }}'
      claim: '{{ tuple . "claim" | include "coppice.image-server" }}'
      service: '{{ tuple . "service" | include "coppice.image-server" }}'
      deployment:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: os-image-server, namespace: metal3-system}
        spec:
          replicas: 1
          # The volume takes one pod at a time.
          strategy: {type: Recreate}
          selector: {matchLabels: {app.kubernetes.io/name: os-image-server}}
          template:
            metadata: {labels: {app.kubernetes.io/name: os-image-server}}
            spec:
              serviceAccountName: os-image-server
              # A replaced node only comes back if the server finds another to run on.
              priorityClassName: system-cluster-critical
              tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}]
              securityContext:
                runAsNonRoot: true
                runAsUser: 65532
                fsGroup: 65532
                fsGroupChangePolicy: OnRootMismatch
                seccompProfile: {type: RuntimeDefault}
              imagePullSecrets: '{{ tuple . "pull-secrets" | include "coppice.image-server" }}'
              volumes: '{{ tuple . "volumes" | include "coppice.image-server" }}'
              containers:
                - name: server
                  image: '{{ tuple . "image" | include "coppice.image-server" }}'
                  args: '{{ tuple . "args" | include "coppice.image-server" }}'
                  env: '{{ tuple . "env" | include "coppice.image-server" }}'
                  ports: '{{ tuple . "ports" | include "coppice.image-server" }}'
                  volumeMounts: '{{ tuple . "mounts" | include "coppice.image-server" }}'
                  readinessProbe: '{{ tuple . "probe" | include "coppice.image-server" }}'
                  resources:
                    requests: {cpu: 100m, memory: 128Mi}
                  securityContext:
                    allowPrivilegeEscalation: false
                    readOnlyRootFilesystem: true
                    capabilities: {drop: [ALL]}

  # It reads what the server has published, and does not depend on it: a server
  # that is down must not hold up a change that needs no new image.
  os-images-served:
    info: {description: "Ready once the image server has the cluster's OS images."}
    enabled: >-
      {{ and (eq .Values.cluster.capi_providers.infra_provider "capm3")
             (or (tuple . "os-image-server" | include "unit-enabled") (dig "_inherited" "image_server" "runs" false .Values)) | not | not }}
    unit_templates: [dummy]
    bootstrap: local
    runs_on: management
    depends_on: {os-images-info: true}
    kustomization_spec: '{{ include "coppice.await-images" . }}'

  cluster:
    depends_on:
      os-images-served: '{{ tuple . "os-images-served" | include "unit-enabled" }}'
