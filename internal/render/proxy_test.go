package render_test

import (
	"strings"
	"testing"
)

func TestOnlyRootCanReadAProxysPassword(t *testing.T) {
	for bootstrap, services := range map[string][]string{"cabpk": {"containerd"}, "cabpck": {"snapd", "snap.k8s.containerd", "snap.k8s.k8sd"}} {
		objects := clusterObjects(management(t, "capo", bootstrap, "proxies: {https_proxy: 'http://user:marker@proxy.example.net'}").Release)
		node := boot(t, objects, nil)
		const secret = "/var/lib/coppice/secret-proxy.env"
		for _, f := range node.Files {
			equal(t, bootstrap+": the password is in "+f.Path, strings.Contains(node.file(t, f.Path), "marker"), f.Path == secret)
		}
		for _, service := range services {
			contains(t, node.file(t, "/etc/systemd/system/"+service+".service.d/proxy.conf"), "EnvironmentFile="+secret)
		}
		equal(t, bootstrap+": a command copies it", strings.Contains(strings.Join(node.Commands, "\n"), secret), false)
		contains(t, asYAML(t, find(t, objects, "ConfigTemplate")), "path: "+secret+"\n", `permissions: "0600"`)
	}
}

func TestSystemdReadsAProxyWithoutAPasswordAsItIsWritten(t *testing.T) {
	node := boot(t, clusterObjects(management(t, "capo", "cabpk", "proxies: {https_proxy: 'http://proxy.example.net/a%20b'}").Release), nil)
	contains(t, node.file(t, "/etc/systemd/system/containerd.service.d/proxy.conf"), `Environment="HTTPS_PROXY=http://proxy.example.net/a%%20b"`)
}
