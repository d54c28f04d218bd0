value: ${no_proxy}
