# Two edits of examples/docker. Only one of them replaces machines.
ntp:
  servers: [192.0.2.2]
cluster:
  nodeDeletionTimeout: 5m
