context: bootstrap
