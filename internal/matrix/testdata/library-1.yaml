format: 1

options:
  big:
    description: Three workers.
    implies: [ha]
    values:
      cluster:
        machine_deployments:
          md0: {replicas: 3}

layers:
  release-1.3.10:
    description: What we ran in June.
    values:
      units:
        calico: {version: v3.27.3}
      cluster:
        kubelet_extra_args: {max-pods: 110}

scenarios:
  new-workers:
    steps:
      - {do: deploy, cluster: management}
      - {do: deploy, cluster: workload}
      - do: update
        cluster: workload
        values:
          cluster:
            machine_deployments:
              md0: {kubelet_extra_args: {v: 4}}
        replaces: [md0]
      - {do: delete, cluster: workload}
