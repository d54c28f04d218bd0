# Cluster API and its providers, installed through the Cluster API operator.

units:
  cert-manager:
    info: {description: "Certificates for the controllers' webhooks."}
    bootstrap: local
    version: v1.21.1
    helm_repo_url: https://charts.jetstack.io
    helmrelease_spec:
      chart:
        spec: {chart: cert-manager}
      targetNamespace: cert-manager
      values:
        crds: {enabled: true}
        extraEnv: '{{ tuple . "cert-manager" | include "coppice.proxy-env" }}'

  capi-operator:
    info: {description: "Installs and upgrades Cluster API's providers."}
    bootstrap: local
    depends_on: {cert-manager: true}
    version: 0.28.0
    helm_repo_url: https://kubernetes-sigs.github.io/cluster-api-operator
    helmrelease_spec:
      chart:
        spec: {chart: cluster-api-operator}
      targetNamespace: capi-operator-system
      values:
        env:
          manager: '{{ tuple . "capi-operator-system" | include "coppice.proxy-env" }}'

  capi:
    info: {description: "Cluster API's core."}
    bootstrap: local
    depends_on: {capi-operator: true}
    version: v1.14.0
    providers:
      CoreProvider: {name: cluster-api, namespace: capi-system}

  cabpk:
    info: {description: "The kubeadm bootstrap and control plane providers."}
    bootstrap: local
    depends_on: {capi: true}
    version: "{{ .Values.units.capi.version }}"
    providers:
      BootstrapProvider: {name: kubeadm, namespace: capi-kubeadm-bootstrap-system}
      ControlPlaneProvider: {name: kubeadm, namespace: capi-kubeadm-control-plane-system}

  capd:
    info: {description: "The Docker infrastructure provider."}
    bootstrap: local
    depends_on: {capi: true}
    version: "{{ .Values.units.capi.version }}"
    providers:
      InfrastructureProvider:
        name: docker
        namespace: capd-system
        env:
          DOCKER_HOST: '{{ tuple .Values.capd_docker_host (not (hasPrefix "unix://" .Values.capd_docker_host)) | include "set-only-if" }}'
