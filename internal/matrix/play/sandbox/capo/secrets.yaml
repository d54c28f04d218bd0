cluster:
  capo:
    clouds_yaml:
      clouds:
        capo_cloud:
          region_name: RegionOne
          auth: {auth_url: "https://identity.example.net/v3", project_name: ci, project_domain_name: Default, username: ci, user_domain_name: Default, password: made-up}
