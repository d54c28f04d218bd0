apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: flux, namespace: default}
spec: {url: oci://registry.example.invalid/fluxcd/flux-manifests, ref: {tag: v2.9.4}, interval: 1h}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux, namespace: default}
spec:
  interval: 1h
  prune: false
  wait: true
  kubeConfig: {secretRef: {name: one-kubeconfig}}
  sourceRef: {kind: OCIRepository, name: flux}
