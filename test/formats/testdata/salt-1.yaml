apiVersion: v1
kind: Secret
metadata:
  name: coppice-salt
  namespace: edge
immutable: true
data:
  format: MQ==
  salt: TUFERVVQU0FMVE1BREVVUFNBTFRNQURFVVA=
