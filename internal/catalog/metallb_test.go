package catalog_test

import (
	"strings"
	"testing"
)

func peer(more string) string {
	return "metallb: {bgp_lbs: {address_pools: {b: {addresses: [192.0.2.9-192.0.2.20]}}, l3_options: {bgp_peers: {tor: {local_asn: 64512, peer_asn: 64513, " + more + "}}}}}"
}

func TestMetalLBResources(t *testing.T) {
	const layer2 = "metallb: {l2_lbs: {address_pools: {a: {addresses: ['2001:db8::/120']}}}}"
	bgp := peer("peer_address: 192.0.2.1, password: MARK, receive_routes: {prefixes: [{prefix: 10.0.0.0/8, le: 24}]}")
	for _, c := range []struct{ values, unit, kind, path, want string }{
		{layer2, "metallb-resources", "L2Advertisement", "spec", `{"ipAddressPools":["a"]}`},
		{layer2, "metallb", "HelmRelease", "spec.values.frrk8s.enabled", "false"},
		{bgp, "metallb", "HelmRelease", "spec.values.frrk8s.enabled", "true"},
		{bgp, "metallb-resources", "BGPAdvertisement", "spec", `{"ipAddressPools":["b"],"peers":["tor"]}`},
		{bgp, "metallb-resources", "BGPPeer", "spec.passwordSecret.name", `"bgp-tor-`},
		{bgp, "metallb-resources", "FRRConfiguration", "spec.bgp", `"toReceive":{"allowed":{"prefixes":[{"le":24,"prefix":"10.0.0.0/8"}]}}`},
	} {
		s := mustLoad(t, files{"values.yaml": c.values})
		checkSecrets(t, s)
		if got := field(t, unit(t, s.Management().Release, c.unit), c.kind, c.path); !strings.Contains(got, c.want) {
			t.Errorf("%s %s is %s, want %s", c.kind, c.path, got, c.want)
		}
	}
}

func TestMetalLBMistakes(t *testing.T) {
	pool := func(addresses string) string {
		return "cluster_virtual_ip: 192.0.2.15\nmetallb: {l2_lbs: {address_pools: {a: {addresses: [" + addresses + "]}}}}"
	}
	for text, want := range map[string]string{
		pool(""):                    "address_pools.a is empty",
		pool("192.0.2.1"):           "is no range of addresses",
		pool("192.0.2.9-192.0.2.1"): "is no range of addresses",
		pool("192.0.2.0/28"):        "holds cluster_virtual_ip",
		pool("192.0.2.16/28, 192.0.2.31-192.0.2.40"):                                                "addresses[1] overlaps the range at metallb.l2_lbs.address_pools.a.addresses[0]",
		peer("peer_address: 192.0.2.1, receive_routes: {mode: any}"):                                "is no way to receive routes",
		peer("peer_address: 192.0.2.1, receive_routes: {prefixes: [{prefix: 10.0.0.0/8, le: 33}]}"): "le must be from 8 to 32",
		peer("peer_address: 192.0.2.1, node_selectors: [{matchLabels: {'a b': c}}]"):                "is no selector",
		"metallb: {bgp_lbs: {l3_options: {bfd_profiles: {a: {detectMultiplier: 1}}}}}":              "must be from 2 to 255",
		peer(""): "peer_address is missing",
		peer("peer_address: 192.0.2.1, bfd_profile: x"):                 "names none of bfd_profiles",
		peer("peer_address: 192.0.2.1, advertised_pools: [x]"):          "names no address pool",
		peer("peer_address: 192.0.2.1, advertised_pools: [lbpool]"):     "warning: the pool lbpool is ignored",
		peer("peer_address: 192.0.2.1, receive_routes: {mod: all}"):     "Did you mean mode?",
		peer("peer_address: 192.0.2.1, password: a, passwordSecret: b"): "cannot be beside password",
	} {
		if _, got := load(t, files{"values.yaml": text}); !strings.HasPrefix(got, "values.yaml:") || strings.Contains(got, "\nvalues.yaml:") || !strings.Contains(got, want) {
			t.Errorf("%s\ngot %s\nwant only %s", text, got, want)
		}
	}
}
