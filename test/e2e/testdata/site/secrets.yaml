cluster:
  additional_files:
    /etc/example/token:
      content: marker-node-file
