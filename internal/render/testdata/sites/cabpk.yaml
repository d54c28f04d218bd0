cluster:
  capi_providers: {bootstrap_provider: cabpk}
  etcd: {quota-backend-bytes: 4294967296}
  kubeadm:
    users:
      - name: operator
        sudo: ALL=(ALL) NOPASSWD:ALL
        lockPassword: false
        passwd: $6$salt$hash
        sshAuthorizedKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 operator@example.net]
  control_plane:
    kubeadm:
      nodeRegistration:
        taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
