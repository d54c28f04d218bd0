# Storage on the nodes' own disks. The default class is Cinder's, or else Longhorn's, or else local-path.

units:
  local-path-provisioner:
    info: {description: "Volumes in a folder of one node. They are lost when it is replaced."}
    enabled: '{{ and (tuple . "capm3" | include "coppice.uses-provider") (not (tuple . "longhorn" | include "unit-enabled")) }}'
    unit_templates: [node-deps]
    version: 0.0.37
    upgrade:
      order: after-machines
      immutable:
        storage-class:
          key: storageClass.name
          fields:
            - storageClass.provisionerName
            - storageClass.reclaimPolicy
            - storageClass.volumeBindingMode
            - storageClass.pathPattern
            - storageClass.nodeAffinityKey
            - storageClass.userPattern
            - storageClass.groupPattern
            - storageClass.permPattern
          defaults: {storageClass.name: local-path, storageClass.reclaimPolicy: Delete, storageClass.volumeBindingMode: WaitForFirstConsumer}
    helm_repo_url: oci://ghcr.io/rancher/local-path-provisioner/charts
    helmrelease_spec:
      chart:
        spec: {chart: local-path-provisioner}
      # Its helper pods mount the host's folders, which every distribution allows here.
      targetNamespace: kube-system
      values:
        helperImage: {tag: 1.37.0}
        storageClass:
          defaultClass: >-
            {{ not (or (tuple . "cinder-csi" | include "unit-enabled") (tuple . "longhorn" | include "unit-enabled")) | include "as-bool" }}

  longhorn:
    info: {description: "Replicated volumes. The nodes' image needs open-iscsi."}
    enabled: false
    unit_templates: [node-deps]
    depends_on: {namespace-defs: true}
    version: 1.12.1
    # Its manager refuses to start after any other step.
    upgrade: {order: after-machines, max_minor_step: 1, downgrade: false}
    helm_repo_url: https://charts.longhorn.io
    helmrelease_spec:
      chart:
        spec: {chart: longhorn}
      targetNamespace: longhorn-system
      timeout: 20m
      values:
        # Longhorn guesses it from the kubelet's process, which RKE2 and the snap start otherwise.
        csi: {kubeletRootDir: /var/lib/kubelet}
        persistence:
          defaultClass: '{{ not (tuple . "cinder-csi" | include "unit-enabled") | include "as-bool" }}'
        defaultSettings:
          createDefaultDiskLabeledNodes: '{{ include "coppice.longhorn-disks" . }}'
          # Machines are replaced, so a last replica must move and not just hold up the drain.
          nodeDrainPolicy: block-for-eviction-if-contains-last-replica
          # Otherwise a detached volume loses a replica with each machine, and gets none back.
          offlineReplicaRebuilding: true
          # A volume that was attached by hand would hold a drain for ever.
          detachManuallyAttachedVolumesWhenCordoned: true
          # A data disk comes back with its replicas once its host is provisioned again, which takes longer than the usual 10 minutes.
          replicaReplenishmentWaitInterval: '{{ tuple 3600 (dig "units" "longhorn" "helmrelease_spec" "values" "defaultSettings" "createDefaultDiskLabeledNodes" false .Values) | include "set-only-if" }}'
          # Otherwise volumes keep their first engine, until a later Longhorn refuses to start beside it.
          concurrentAutomaticEngineUpgradePerNodeLimit: 3
          upgradeChecker: false
