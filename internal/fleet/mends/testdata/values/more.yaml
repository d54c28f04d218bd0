_internal: {mode: 0640}
cluster:
  additional_files:
    /etc/agent/settings: {content: "on\n", permissions: "{{ .Values._internal.mode }}"}
  control_plane:
    capm3:
      machine_image_url: https://images.example.net/node.raw?build=41
      machine_image_checksum: https://images.example.net/node.raw.sha256sum?build=41
      machine_image_format: raw
