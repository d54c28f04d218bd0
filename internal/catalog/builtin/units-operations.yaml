# Policy, metrics and logs.

units:
  kyverno:
    info: {description: "The policy engine. It comes with no policy."}
    enabled: false
    unit_templates: [base-deps]
    version: 3.9.0
    helm_repo_url: https://kyverno.github.io/kyverno
    helmrelease_spec:
      chart:
        spec: {chart: kyverno}
      targetNamespace: kyverno
      values:
        global:
          extraEnvVars: '{{ tuple . "kyverno" | include "coppice.proxy-env-list" }}'
        # While its only pod was being drained, its webhook would refuse writes.
        admissionController: {replicas: 2}

  monitoring:
    info: {description: "Prometheus, Alertmanager and Grafana."}
    enabled: false
    unit_templates: [base-deps]
    depends_on: {namespace-defs: true}
    version: 88.5.3
    helm_repo_url: https://prometheus-community.github.io/helm-charts
    helmrelease_spec:
      chart:
        spec: {chart: kube-prometheus-stack}
      targetNamespace: monitoring
      timeout: 20m
      driftDetection:
        # The operator's webhook adds it to each rule that is written, and is not there yet when the chart's rules are.
        ignore:
          - paths: [/metadata/annotations/prometheus-operator-validated]
            target: {kind: PrometheusRule}
      values:
        # Only a replicated class will do: a pod could not follow a volume on the disk of a node that is replaced.
        alertmanager:
          alertmanagerSpec:
            storage: |
              {{- $class := include "coppice.replicated-class" . }}
              {{- $claim := dict "storageClassName" $class "accessModes" (list "ReadWriteOnce") "resources" (dict "requests" (dict "storage" "2Gi")) }}
              {{- tuple (dict "volumeClaimTemplate" (dict "spec" $claim)) (ne $class "") | include "set-only-if" }}
        prometheus:
          prometheusSpec:
            storageSpec: |
              {{- $class := include "coppice.replicated-class" . }}
              {{- $claim := dict "storageClassName" $class "accessModes" (list "ReadWriteOnce") "resources" (dict "requests" (dict "storage" "50Gi")) }}
              {{- tuple (dict "volumeClaimTemplate" (dict "spec" $claim)) (ne $class "") | include "set-only-if" }}
            # Watch every unit's monitors and rules, and not only this chart's.
            serviceMonitorSelectorNilUsesHelmValues: false
            podMonitorSelectorNilUsesHelmValues: false
            ruleSelectorNilUsesHelmValues: false
        # These serve their metrics on the node's loopback, so they would always seem down.
        kubeControllerManager: {enabled: false}
        kubeEtcd: {enabled: false}
        kubeProxy: {enabled: false}
        kubeScheduler: {enabled: false}

  logging:
    info: {description: "Collects the pods' logs. Its clusterFlows and clusterOutputs say where they go."}
    enabled: false
    unit_templates: [base-deps]
    depends_on: {namespace-defs: true}
    version: 6.7.0
    helm_repo_url: oci://ghcr.io/kube-logging/helm-charts
    helmrelease_spec:
      chart:
        spec: {chart: logging-operator}
      targetNamespace: logging
      values:
        logging:
          enabled: true
          # A StatefulSet cannot gain a volume otherwise.
          enableRecreateWorkloadOnImmutableFieldChange: true
          fluentd:
            # It holds the logs that no output has taken yet.
            bufferStorageVolume: |
              {{- $class := include "coppice.replicated-class" . }}
              {{- $claim := dict "storageClassName" $class "accessModes" (list "ReadWriteOnce") "resources" (dict "requests" (dict "storage" "20Gi")) }}
              {{- tuple (dict "pvc" (dict "spec" $claim)) (ne $class "") | include "set-only-if" }}
            disablePvc: '{{ not (dig "units" "logging" "helmrelease_spec" "values" "logging" "fluentd" "bufferStorageVolume" "pvc" "" .Values) | include "as-bool" }}'
