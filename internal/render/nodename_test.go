package render_test

import (
	"strings"
	"testing"
)

func TestCommandsAddressTheNameThatTheNodeRegistersWith(t *testing.T) {
	const annotated = "cluster: {node_classes: {generic: {nodeAnnotations: {a: b}}}, machine_deployments: {md0: {node_class: generic}}}"
	eachCombination(t, func(t *testing.T, infra, bootstrap string) {
		if infra == "capd" {
			t.Skip("a container has no metadata: its Node and the commands both take the host's name")
		}
		objects, metadata := clusterObjects(management(t, infra, bootstrap, annotated).Release), map[string]string{"name": "machine-7"}
		booted, template := boot(t, objects, metadata), find(t, objects, "ConfigTemplate")
		var registered string
		switch bootstrap {
		case "cabpk":
			registered = jinja(t, field(template, "spec", "template", "spec", "joinConfiguration", "nodeRegistration", "name").(string), metadata)
		case "cabpck":
			registered = jinja(t, field(template, "spec", "template", "spec", "nodeName").(string), metadata)
		default:
			// RKE2 takes a name only from its own configuration.
			write := strings.ReplaceAll(booted.command(t, "node-name"), "/etc/rancher/", "")
			registered = strings.TrimSpace(shell(t, write+"; sed -n 's/^node-name: //p' rke2/config.yaml.d/*.yaml", nil))
		}
		equal(t, "the Node's name", registered, "machine-7")
		contains(t, withKubectl(t, booted.command(t, "a=b")), "node\n"+registered+"\n")
	})
}

func TestAnRKE2PoolWhoseCommandsNameNoNodeIsLeftAlone(t *testing.T) {
	objects := clusterObjects(management(t, "capo", "cabpr", "").Release)
	equal(t, "the control plane sets a name", strings.Contains(asYAML(t, find(t, objects, "ControlPlane")), "node-name"), false)
}

func TestTheAPIsAddressOutlastsAnElectionInEtcd(t *testing.T) {
	eachCombination(t, func(t *testing.T, infra, bootstrap string) {
		if infra != "capd" {
			contains(t, asYAML(t, find(t, clusterObjects(management(t, infra, bootstrap, "").Release), "ControlPlane")),
				`vip_leaseduration, value: "15"`, `vip_renewdeadline, value: "10"`, `vip_retryperiod, value: "2"`)
		}
	})
}
