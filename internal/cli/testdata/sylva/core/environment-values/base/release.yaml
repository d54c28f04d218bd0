apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: sylva-units}
spec:
  chart:
    spec:
      chart: charts/sylva-units
      valuesFiles: [charts/sylva-units/values.yaml, charts/sylva-units/management.values.yaml]
  valuesFrom:
    - {kind: Secret, name: sylva-units-secrets, valuesKey: secrets}
    - {kind: ConfigMap, name: sylva-units-values, valuesKey: values}
