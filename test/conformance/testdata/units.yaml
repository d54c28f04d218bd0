# What some units need before they render anything.
metallb:
  l2_lbs:
    address_pools:
      services: {addresses: [192.0.2.16/28]}
