apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: artifact, namespace: default}
spec: {url: URL, ref: {tag: TAG}, insecure: true, interval: 1h}
