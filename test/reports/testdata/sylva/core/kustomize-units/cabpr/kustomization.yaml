components: [../common]
resources:
  - https://releases.example.net/components.yaml
