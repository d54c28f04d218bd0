cluster:
  capi_providers: {infra_provider: capd}
  capd: {image_name: "kindest/node:v1.34.3"}
