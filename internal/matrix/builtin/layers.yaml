# What steps add and remove. _internal.ci says which variant is being played.
format: 1

layers:
  # Each job gets the one for its infrastructure. Docker's machines have no OS to choose.
  node-os-capo:
    description: The image of the line's OS, whichever image the site names.
    values:
      cluster:
        capo:
          os_image_selector: {os: "{{ .Values._internal.ci.image_os }}"}
          image_key: null
          image_name: null

  node-os-capm3:
    description: The image of the line's OS, whichever image the site names.
    values:
      cluster:
        capm3:
          os_image_selector: {os: "{{ .Values._internal.ci.image_os }}"}
          image_key: null
          machine_image_url: null

  simple-update:
    description: A new unit, and a label on the workers.
    values:
      cluster:
        machine_deployment_default:
          metadata:
            labels: {ci.coppice.dev/update: simple}
      units:
        ci-update:
          enabled: true
          unit_templates: [base-deps]
          objects:
            marker:
              apiVersion: v1
              kind: ConfigMap
              metadata: {name: ci-update, namespace: default}
              data: {update: simple}

  rolling-trigger:
    description: A kubelet argument, which reaches every machine.
    values:
      cluster:
        kubelet_extra_args: {file-check-frequency: 21s}

  previous-kubernetes:
    description: The minor version of Kubernetes before the site's.
    values:
      _internal:
        ci:
          patches: {"1.29": 15, "1.30": 12, "1.31": 8, "1.32": 9, "1.33": 5, "1.34": 3}
      cluster:
        k8s_version: >-
          {{- $now := .Values._internal.ci.kubernetes }}
          {{- $minor := printf "1.%d" (sub $now.minor 1) -}}
          v{{ $minor }}.{{ dig $minor 0 .Values._internal.ci.patches }}{{ $now.suffix }}

  # These three are stand-ins: none has the values or the units of that release of Sylva.
  release-1.4.x:
    description: A stand-in for Sylva 1.4, with older charts, the Kubernetes patch before the site's and an older image build.
    values:
      _internal:
        ci: {image_build: "1.4"}
      cluster: &previous-patch
        k8s_version: >-
          {{- $now := .Values._internal.ci.kubernetes -}}
          v1.{{ $now.minor }}.{{ max 0 (sub $now.patch 1) }}{{ $now.suffix }}
      units:
        calico: {version: v3.31.0}
        cert-manager: {version: v1.20.0}

  release-1.3.x:
    description: A stand-in for Sylva 1.3, with older charts, the Kubernetes patch before the site's and an older image build.
    values:
      _internal:
        ci: {image_build: "1.3"}
      cluster: *previous-patch
      units:
        calico: {version: v3.30.3}
        cert-manager: {version: v1.19.1}
        kyverno: {version: 3.5.2}
        logging: {version: 6.1.0}

  release-1.2.x:
    description: A stand-in for Sylva 1.2, with older charts, the Kubernetes patch before the site's and an older image build.
    values:
      _internal:
        ci: {image_build: "1.2"}
      cluster: *previous-patch
      units:
        calico: {version: v3.29.3}
        cert-manager: {version: v1.18.2}
        kyverno: {version: 3.4.4}
        logging: {version: 6.0.1}
