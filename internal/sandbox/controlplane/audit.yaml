apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - level: RequestResponse
    verbs: [create, update, patch, delete, deletecollection]
    resources:
      - {group: cluster.x-k8s.io, resources: [machines]}
      - {group: kustomize.toolkit.fluxcd.io, resources: [kustomizations, kustomizations/status]}
  - level: RequestResponse
    verbs: [create, update, patch, delete, deletecollection]
    namespaces: [flux-system]
    resources:
      - {group: apps, resources: [deployments, deployments/scale]}
  - level: None
