secret_salt: MADEUPFORTHETESTOFUPGRADES
cluster:
  baremetal_host_default:
    credentials: {username: admin, password: made-up-password}
