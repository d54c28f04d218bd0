namespace: sylva-system
resources: [release.yaml]
configMapGenerator: [{name: sylva-units-values}]
secretGenerator: [{name: sylva-units-secrets}]
generatorOptions: {disableNameSuffixHash: true}
