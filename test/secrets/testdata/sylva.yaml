# The secrets.yaml of two of Sylva's example environments.
all:
  proxies: {http_proxy: $URL, https_proxy: $URL}
  source_templates:
    sylva-core:
      auth: {username: $WORD, password: $TEXT}
  cluster:
    additional_files:
      token: {path: /etc/example/token, content: $TEXT}
  units:
    calico:
      helm_secret_values: {licence: $TEXT}
rke2-capm3:
  cluster:
    baremetal_host_default:
      credentials: {username: $WORD, password: $TEXT}
rke2-capo:
  cluster:
    capo:
      clouds_yaml:
        clouds:
          capo_cloud:
            region_name: $WORD
            auth:
              auth_url: https://$WORD.example.net/v3
              project_name: $WORD
              project_domain_name: $WORD
              username: $WORD
              user_domain_name: $WORD
              password: $TEXT
