namespace: WORKLOAD_CLUSTER_NAMESPACE
resources: [../../base]
patches:
  - target: {kind: HelmRelease}
    patch: |
      - op: replace
        path: /spec/chart/spec/valuesFiles/1
        value: charts/sylva-units/workload-cluster.values.yaml
