# The proxy is never contacted. It is there because no_proxy is what a pivot once changed.
proxies:
  https_proxy: http://proxy.example.net:3128

units:
  monitoring: {enabled: true}
  logging: {enabled: true}
