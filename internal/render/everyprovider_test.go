package render_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestChecksOfTheClusterHoldForEveryProvider(t *testing.T) {
	const removed = "kubelet_extra_args: {cloud-config: /a}"
	for bootstrap, users := range map[string]string{
		"cabpk": "kubeadm: {users: %s}", "cabpr": "rke2: {additionalUserData: {config: {users: %s}}}", "cabpck": "ck8s: {users: %s}",
	} {
		for edit, want := range map[string]string{
			"cluster_pods_cidrs: [100.72.0.0/16, '2001:db8:1::/104']": "cluster_pods_cidrs[1] must be from a /48 to a /64",
			"cluster_pods_cidrs: [100.72.0.0/25]":                     "must be from a /8 to a /24",
			"cluster_services_cidrs: [10.0.0.0/8]":                    "must be from a /12 to a /28",
			"cluster_services_cidrs: [100.73.0.0/29]":                 "must be from a /12 to a /28",
			fmt.Sprintf(users, "[{name: a}, {name: a}]"):              "names a user twice",

			removed: "cluster.kubelet_extra_args.cloud-config was removed in Kubernetes 1.34",
			"machine_deployments: {md0: {" + removed + "}}":                  "cluster.machine_deployments.md0.kubelet_extra_args.cloud-config was removed",
			"node_classes: {generic: {" + removed + "}}":                     "cluster.node_classes.generic.kubelet_extra_args.cloud-config was removed",
			"control_plane: {kubelet_extra_args: {hostname-override: node}}": "would give the pool's Nodes one name",
		} {
			_, _, err := try(t, "capd", bootstrap, "cluster: {"+edit+"}")
			if got := strings.Count(fmt.Sprint(err), want); got != 1 {
				t.Errorf("%s with %s: got %v, want %q once", bootstrap, edit, err, want)
			}
		}
	}
}

func TestAMirrorWhosePathContainerdWouldMissIsWarnedOf(t *testing.T) {
	for mirror, warned := range map[string]bool{
		"mirror_url: 'https://mirror.example.net/v2/cache'":                                           true,
		"mirror_url: 'https://mirror.example.net/v2/cache', registry_settings: {override_path: true}": false,
		"mirror_url: 'https://mirror.example.net/cache/v2/'":                                          false,
		"mirror_url: 'https://mirror.example.net/cache'":                                              false,
		"mirror_url: 'https://mirror.example.net', registry_settings: {override_path: true}":          true,
	} {
		for _, bootstrap := range bootstraps {
			_, warnings, err := try(t, "capd", bootstrap, "registry_mirrors: {hosts_config: {quay.io: [{"+mirror+"}]}}")
			if err != nil || strings.Contains(fmt.Sprint(warnings), "override_path") != warned {
				t.Errorf("%s with %s: got %v, %v", bootstrap, mirror, warnings, err)
			}
		}
	}
}
