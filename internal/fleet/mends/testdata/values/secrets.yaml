secret_salt: MADEUPFORTHETESTOFUPGRADES
proxies: {https_proxy: "http://user:made-up-password@proxy.example.net:3128"}
