# What a line may give after 🎬. As in Sylva, most bring the option ha.
format: 1

defaults:
  capd: deploy
  capo: simple-update
  capm3: simple-update

aliases:
  k8s-upgrade: wkld-k8s-upgrade
  mgmt-rolling-update: rolling-update-no-wkld
  sylva-upgrade: sylva-upgrade-from-1.3.x

scenarios:
  preview:
    description: Render and plan the management cluster, and create nothing.
    steps:
      - {do: preview, cluster: management}

  deploy:
    description: The management cluster alone, at the site's own size.
    steps:
      - {do: deploy, cluster: management}

  no-wkld:
    description: The management cluster alone.
    options: [ha]
    steps:
      - {do: deploy, cluster: management}

  simple-update:
    description: Change each cluster in a way that replaces no machine.
    steps:
      - {do: deploy, cluster: management}
      - {do: deploy, cluster: workload}
      - {do: update, cluster: management, add: [simple-update], replaces: none}
      - {do: update, cluster: workload, add: [simple-update], replaces: none}
      - {do: delete, cluster: workload}

  rolling-update:
    description: Replace every machine of the management cluster, then of the workload cluster.
    options: [ha]
    steps:
      - {do: deploy, cluster: management}
      - {do: deploy, cluster: workload}
      - {do: update, cluster: management, add: [rolling-trigger], replaces: all}
      - {do: update, cluster: workload, add: [rolling-trigger], replaces: all}
      - {do: delete, cluster: workload}

  wkld-k8s-upgrade:
    description: Take the workload cluster up one minor version of Kubernetes.
    options: [ha]
    steps:
      - {do: deploy, cluster: management}
      - {do: deploy, cluster: workload, add: [previous-kubernetes]}
      - {do: update, cluster: workload, remove: [previous-kubernetes], replaces: all}
      - {do: delete, cluster: workload}

  nightly:
    description: Replace every machine of the management cluster, then upgrade the workload cluster's Kubernetes.
    options: [ha]
    steps:
      - {do: deploy, cluster: management}
      - {do: deploy, cluster: workload, add: [previous-kubernetes]}
      - {do: update, cluster: management, add: [rolling-trigger], replaces: all}
      - {do: update, cluster: workload, remove: [previous-kubernetes], replaces: all}
      - {do: delete, cluster: workload}

  sylva-upgrade-from-*:
    description: Start from the layer of a release, and upgrade the management cluster, then the workload cluster.
    options: [ha]
    steps:
      - {do: deploy, cluster: management, add: [release-*]}
      - {do: deploy, cluster: workload, add: [release-*]}
      - {do: update, cluster: management, remove: [release-*], add: [simple-update], replaces: all}
      - {do: update, cluster: workload, remove: [release-*], add: [simple-update], replaces: all}
      - {do: delete, cluster: workload}
