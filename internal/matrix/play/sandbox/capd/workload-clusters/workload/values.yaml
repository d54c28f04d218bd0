units:
  monitoring: {enabled: true}
