cluster:
  additional_files:
    /etc/example/token:
      content: Zq7marker4Xk-file
