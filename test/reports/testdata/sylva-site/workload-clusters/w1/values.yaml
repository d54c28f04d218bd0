cluster: {control_plane_replicas: 3}
