cluster:
  capi_providers: {bootstrap_provider: cabpck}
  ck8s:
    users:
      - name: operator
        sudo: ALL=(ALL) NOPASSWD:ALL
        lock_passwd: false
        passwd: $6$salt$hash
