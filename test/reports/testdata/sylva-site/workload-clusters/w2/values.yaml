proxies: {https_proxy: "http://own.example.net:3128"}
cluster: {control_plane_replicas: 1}
