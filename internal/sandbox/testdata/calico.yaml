apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: network, namespace: default}
spec:
  interval: 1h
  kubeConfig: {secretRef: {name: one-kubeconfig}}
  targetNamespace: tigera-operator
  install: {createNamespace: true}
  chart: {spec: {chart: tigera-operator, sourceRef: {kind: HelmRepository, name: charts}}}
