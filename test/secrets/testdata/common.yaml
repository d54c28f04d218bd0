# A secret on every route that all providers have. marker.Plant fills it in.
secret_salt: $SALT
proxies:
  http_proxy: $URL
  no_proxy: $WORD.example.net
_internal:
  token: $TEXT
  pin: $NUMBER
registry_mirrors:
  hosts_config:
    docker.io: [{mirror_url: $URL}]
calico_helm_values:
  licence: $TEXT
metallb:
  bgp_lbs:
    l3_options:
      bgp_peers:
        router: {password: $TEXT}
source_templates:
  own:
    auth: {username: $WORD, password: $TEXT}
units:
  capi:
    providers:
      CoreProvider:
        variables: {github-token: $TEXT}
  chart:
    helm_secret_values: {key: $TEXT}
    helmrelease_spec:
      values:
        nested: {password: $TEXT, pin: $NUMBER}
        list: [$TEXT]
  folder:
    kustomization_substitute_secrets: {TOKEN: $TEXT}
  objects:
    objects:
      login:
        stringData: {password: $TEXT}
cluster:
  additional_files:
    /etc/example/token: {content: $TEXT}
  machine_deployments:
    md0:
      additional_files:
        /etc/example/worker: {content: $TEXT}
