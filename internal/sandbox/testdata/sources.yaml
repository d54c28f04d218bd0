apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: own, namespace: default}
spec: {url: https://git.example.invalid/own.git, interval: 1h}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: own, namespace: default}
spec:
  interval: 1h
  prune: true
  wait: true
  path: ./some/where
  components: [../extra]
  sourceRef: {kind: GitRepository, name: own}
