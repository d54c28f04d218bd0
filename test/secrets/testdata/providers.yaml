# The secrets that only one provider takes. Those of a bootstrap provider go to values.yaml.
capm3:
  cluster:
    baremetal_host_default:
      credentials: {username: $WORD, password: $TEXT}
    baremetal_hosts:
      server-1:
        credentials: {username: $WORD, password: $NUMBER}
capo:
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
cabpk:
  cluster:
    kubeadm:
      users: [{name: operator, passwd: '{{ .Values._internal.token | b64enc }}'}]
cabpr:
  cluster:
    rke2:
      additionalUserData:
        config:
          users: [{name: operator, passwd: '{{ .Values._internal.token | b64enc }}'}]
cabpck:
  cluster:
    ck8s:
      users: [{name: operator, passwd: '{{ .Values._internal.token | b64enc }}'}]
