apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: default}
spec: {url: https://charts.example.invalid, interval: 1h}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: operator, namespace: default}
spec:
  interval: 1h
  chart: {spec: {chart: cluster-api-operator, sourceRef: {kind: HelmRepository, name: charts}}}
