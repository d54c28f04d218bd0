# What a line may give after 🛠. They are laid over the site in the order of their names.
format: 1

options:
  dev-sources:
    description: Releases are committed to a Git branch, and Flux reads them from there.
    conflicts: [oci]
    values:
      release_source: git

  ha:
    description: Three control plane machines.
    values:
      cluster: {control_plane_replicas: 3}

  k8s-1.31:
    description: Kubernetes 1.31.
    values:
      cluster:
        k8s_version: '{{ get (dict "kubeadm" "v1.31.8" "rke2" "v1.31.8+rke2r1" "ck8s" "v1.31.6") .Values._internal.ci.bootstrap }}'

  light-deploy:
    description: No monitoring and no logging.
    values:
      units:
        monitoring: {enabled: false}
        logging: {enabled: false}

  logging:
    description: Both clusters collect logs.
    conflicts: [no-logging]
    values:
      units:
        logging: {enabled: true}

  maxsurge-0:
    description: Each machine is removed before the next is made, which a control plane of one cannot do.
    implies: [ha]
    values:
      cluster:
        control_plane:
          rolloutStrategy:
            rollingUpdate: {maxSurge: 0}
        machine_deployment_default:
          machine_deployment_spec:
            strategy:
              rollingUpdate: {maxSurge: 0, maxUnavailable: 1}

  misc:
    description: Kyverno, Multus and SR-IOV.
    values:
      units:
        kyverno: {enabled: true}
        multus: {enabled: true}
        sriov: {enabled: true}

  no-logging:
    description: Neither cluster collects logs.
    values:
      units:
        logging: {enabled: false}

  oci:
    description: Releases come from the OCI registry, and so do the charts that their makers also publish that way.
    values:
      release_source: oci
      units:
        cert-manager: {helm_repo_url: "oci://quay.io/jetstack/charts"}
        kyverno: {helm_repo_url: "oci://ghcr.io/kyverno/charts"}
        monitoring: {helm_repo_url: "oci://ghcr.io/prometheus-community/charts"}
        traefik: {helm_repo_url: "oci://ghcr.io/traefik/helm"}
