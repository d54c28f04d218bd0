# The data of the Secret, decoded.
format: "1"
site: /home/operator/site
cluster: sylva-system/management-cluster
kubeconfig: |
  apiVersion: v1
  kind: Config
  current-context: admin
  contexts: [{name: admin, context: {cluster: management-cluster, user: admin}}]
  clusters: [{name: management-cluster, cluster: {server: "https://192.0.2.10:6443", certificate-authority-data: bWFkZS11cA==}}]
  users: [{name: admin, user: {token: made-up}}]
