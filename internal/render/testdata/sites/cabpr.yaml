cluster:
  k8s_version: v1.34.3+rke2r1
  capi_providers: {bootstrap_provider: cabpr}
  etcd: {quota-backend-bytes: 4294967296}
  rke2:
    nodeLabels: {example.net/site: brest}
    nodeAnnotations: {example.net/owner: "the operators"}
    additionalUserData:
      config:
        users:
          - name: operator
            sudo: ALL=(ALL) NOPASSWD:ALL
            lock_passwd: false
            passwd: $6$salt$hash
  control_plane:
    rke2:
      nodeTaints: {node-role.kubernetes.io/control-plane: NoSchedule}
