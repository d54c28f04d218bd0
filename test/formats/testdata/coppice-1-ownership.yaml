format: 1
id: brest
locked: [edge/control-plane]
unlocked: [edge]
retired_secrets: [workload-clusters/edge/secrets.yaml]
separate_networks:
  north: [edge]
  south: [lab, other-lab]
