proxies: {https_proxy: "http://old.example.net:3128"}
cluster:
  machine_deployments:
    md0: {replicas: 2}
