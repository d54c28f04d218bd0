registry:
  push: registry.example.net/coppice
  username: operator
  password: $TEXT
  git: {url: "https://git.example.net/releases.git", username: operator, password: $TEXT}
