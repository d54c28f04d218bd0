components: [../common]
