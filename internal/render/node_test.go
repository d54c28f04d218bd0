package render_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	awkward = "it's \"$HOME\" `id` 100% %h \\n {{ x }} {% y %} {# ${#z} {{{\n#: two\n\n  - lines"
	// awkwardProxy is a secret, as it has a password.
	awkwardProxy = `http://user:p%40$HOME'(x)@proxy.example.net:3128/"{{x}}"\` + "`id`"
)

// raw writes text as a value that is no template.
func raw(text string) string { return `{(raw): ` + string(must(json.Marshal(text))) + `}` }

// shell runs a command with scripts of the given names first on PATH, and returns its output.
func shell(t *testing.T, command string, programs map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, script := range programs {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

// withKubectl runs a command with a kubectl that prints its arguments, one to a line.
func withKubectl(t *testing.T, command string) string {
	t.Helper()
	_, rest, _ := strings.Cut(command, "; ")
	return shell(t, "kubectl=kubectl; "+rest, map[string]string{"kubectl": `printf '%s\n' "$@"`})
}

func TestUsersTextSurvives(t *testing.T) {
	files := map[string]string{
		"/jinja": awkward, "/plain": "it's \"$HOME\" 100%\n\n\tkey: value\n", "/indented": "  a\nb\n", "/blank-end": "a\n\n\n",
		"/windows": "a\r\nb\r\n", "/long": strings.Repeat("0123456789\n", 2000), "/empty": "",
	}
	const hash = "$6$salt$a/b.c"
	for bootstrap, users := range map[string]string{
		"cabpk": "kubeadm: {users: %s}", "cabpr": "rke2: {additionalUserData: {config: {users: %s}}}", "cabpck": "ck8s: {users: %s}",
	} {
		t.Run(bootstrap, func(t *testing.T) {
			more := "proxies: {https_proxy: " + raw(awkwardProxy) + "}\nntp: {servers: ['2001:0:0:0:0:0:0:1']}\ncluster:\n" +
				"  node_classes: {storage: {nodeAnnotations: {a: " + raw(awkward) + ", b: \"it's $HOME\"}}}\n" +
				"  additional_commands: {pre_bootstrap_commands: [" + raw("cat <<'END'\n"+awkward+"\nEND") + ", \"printf '%s' \\\"it's\\n$((1+1))\\\"\"]}\n" +
				"  additional_files:\n"
			for path, content := range files {
				more += "    " + path + ": {content: " + raw(content) + "}\n"
			}
			// Only the hash comes from the secrets.
			more += "  " + strings.Replace(users, "%s", "[{name: operator, passwd: '{{ .Values._internal.hash }}', gecos: "+raw(awkward)+"}]", 1) + "\n"
			secrets := "_internal: {hash: '" + hash + "'}"
			site, _, err := tryWithSecrets(t, "capm3", bootstrap, more, secrets)
			if err != nil {
				t.Fatal(err)
			}
			node := boot(t, clusterObjects(site.Management().Release), map[string]string{"name": "node-1"})

			for path, content := range files {
				equal(t, path, node.file(t, path), content)
			}
			equal(t, "a command with braces", shell(t, node.command(t, "eval"), nil), awkward+"\n")
			equal(t, "a plain command", shell(t, node.command(t, "$((1+1))"), nil), "it's\n2")
			equal(t, "gecos", node.Users[0]["gecos"], any(awkward))
			if got := withKubectl(t, node.command(t, "annotate --overwrite")); !strings.Contains(got, "\nnode-1\na="+awkward+"\nb=it's $HOME\n") {
				t.Errorf("kubectl got %q", got)
			}

			if bootstrap == "cabpk" {
				equal(t, "password", node.Users[0]["passwd"], any(hash))
				equal(t, "NTP server", node.NTP.Servers[0], "2001:0:0:0:0:0:0:1")
			} else {
				equal(t, "passwords", node.file(t, "/var/lib/coppice/passwords"), "operator:!"+hash+"\n")
			}
			path := "/var/lib/coppice/secret-proxy.env"
			if bootstrap == "cabpr" {
				path = "/etc/default/rke2-agent"
			}
			equal(t, "proxy", shell(t, node.file(t, path)+`printf %s "$HTTPS_PROXY"`, nil), awkwardProxy)
		})
	}
}

func TestAHostsDisksReachItsNode(t *testing.T) {
	objects := clusterObjects(management(t, "capm3", "cabpk", "").Release)
	for host, want := range map[string]string{
		"first": "",
		"second": "annotate\n--overwrite\nnode\nnode-1\nnode.longhorn.io/default-disks-config=" +
			`[{"path":"/var/longhorn/disks/disk_by-path_pci-0000:00:0a.0","storageReserved":0,"allowScheduling":true,"tags":["fast"]}]` +
			"\nlabel\n--overwrite\nnode\nnode-1\nnode.longhorn.io/create-default-disk=config\n",
	} {
		annotations := named(t, objects, host).GetAnnotations()
		node := boot(t, objects, map[string]string{"name": "node-1", "longhorn_disks": annotations["coppice.dev/longhorn-disks"]})
		const script = "/var/lib/coppice/longhorn.sh"
		copied := filepath.Join(writeFiles(t, map[string]string{"script": node.file(t, script), "script.mounted": ""}), "script")
		equal(t, host, withKubectl(t, strings.Replace(node.command(t, " announce "), script, copied, 1)), want)
	}
}

func TestOnlyTheFirstKubeadmNodeUsesSuperAdmin(t *testing.T) {
	config := field(find(t, clusterObjects(management(t, "capo", "cabpk", "").Release), "KubeadmControlPlane"), "spec", "kubeadmConfigSpec").(map[string]any)
	var pod string
	for _, f := range config["files"].([]any) {
		if file := f.(map[string]any); strings.HasSuffix(file["path"].(string), "kube-vip.yaml") {
			pod = file["content"].(string)
		}
	}
	post := config["postKubeadmCommands"].([]any)
	local := strings.NewReplacer("/run/kubeadm/", "", "/etc/kubernetes/manifests/", "")
	before, after := local.Replace(config["preKubeadmCommands"].([]any)[0].(string)), local.Replace(post[len(post)-1].(string))
	run := func(commands string) string {
		return strings.TrimPrefix(shell(t, commands+"; cat kube-vip.yaml", map[string]string{"kube-vip.yaml": pod}), "#!/bin/sh\n")
	}
	equal(t, "a node that joins", run(before), pod)
	equal(t, "the first node", run("touch kubeadm.yaml; "+before), strings.Replace(pod, "/admin.conf", "/super-admin.conf", 1))
	equal(t, "the first node, afterwards", run("touch kubeadm.yaml; "+before+"; "+after), pod)
}
