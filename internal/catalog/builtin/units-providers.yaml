# Cluster API and its providers, installed through the Cluster API operator.

unit_templates:
  # A provider runs on kind only if the management cluster is made with it.
  provider:
    bootstrap: '{{ tuple "local" (tuple . .Values._unit_name_ | include "coppice.uses-provider") | include "set-only-if" }}'
    depends_on: {capi: true}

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
        # With a CIS profile, RKE2 refuses a pod without these.
        containerSecurityContext:
          manager:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
        env:
          manager: '{{ tuple . "capi-operator-system" | include "coppice.proxy-env-list" }}'

  capi:
    info: {description: "Cluster API's core."}
    bootstrap: local
    depends_on: {capi-operator: true}
    version: v1.14.2
    providers:
      CoreProvider: {name: cluster-api, namespace: capi-system}

  cabpk:
    info: {description: "The kubeadm bootstrap and control plane providers."}
    unit_templates: [provider]
    version: "{{ .Values.units.capi.version }}"
    providers:
      BootstrapProvider: {name: kubeadm, namespace: capi-kubeadm-bootstrap-system}
      ControlPlaneProvider: {name: kubeadm, namespace: capi-kubeadm-control-plane-system}

  cabpr:
    info: {description: "The RKE2 bootstrap and control plane providers."}
    unit_templates: [provider]
    version: v0.25.0
    providers:
      BootstrapProvider: {name: rke2, namespace: rke2-bootstrap-system}
      ControlPlaneProvider: {name: rke2, namespace: rke2-control-plane-system}

  cabpck:
    info: {description: "The Canonical Kubernetes bootstrap and control plane providers."}
    unit_templates: [provider]
    version: v0.6.1
    providers:
      BootstrapProvider: {name: canonical-kubernetes, namespace: cabpck-system, pod_security: baseline}
      ControlPlaneProvider: {name: canonical-kubernetes, namespace: cacpck-system, pod_security: baseline}

  capd:
    info: {description: "The Docker infrastructure provider."}
    unit_templates: [provider]
    version: "{{ .Values.units.capi.version }}"
    providers:
      InfrastructureProvider:
        name: docker
        namespace: capd-system
        pod_security: privileged
        env:
          DOCKER_HOST: '{{ tuple .Values.capd_docker_host (not (hasPrefix "unix://" .Values.capd_docker_host)) | include "set-only-if" }}'
