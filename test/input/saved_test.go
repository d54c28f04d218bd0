package input

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func encoded(e encoding.Encoding) func(string) string {
	return func(text string) string {
		out, _ := e.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")) // all of Unicode fits
		return out
	}
}

func around(before, after string) func(string) string {
	return func(text string) string { return before + text + after }
}

func lineEnds(end string) func(string) string {
	return func(text string) string { return strings.ReplaceAll(text, "\n", end) }
}

// saving is a way to save a file. Without a cause, it must change nothing.
type saving struct {
	name  string
	save  func(string) string
	cause string
}

var savings = []saving{
	{"CRLF", lineEnds("\r\n"), ""},
	{"CR", lineEnds("\r"), ""},
	{"spaces at line ends", lineEnds("  \n"), ""},
	{"byte order mark", around("\ufeff", ""), ""},
	{"UTF-16LE", encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)), ""},
	{"UTF-16BE", encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)), ""},
	{"no last line end", strings.TrimSpace, ""},
	{"document start", around("# résumé\n---\n", ""), ""},
	{"document end", around("---\n", "...\n"), ""},
	{"empty last document", around("", "---\n"), ""},
	{"UTF-16 without a mark", encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)), "UTF-8"},
	{"UTF-32", encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)), "UTF-8"},
	{"Windows-1252", around("# r\xe9sum\xe9\n", ""), "UTF-8"},
	{"duplicate key", func(text string) string { return text + text }, "duplicate key"},
	{"merge conflict", around("<<<<<<< HEAD\n", "=======\n>>>>>>> main\n"), "YAML"},
}

const (
	lockedURI = "oci://registry.example.net/images/ubuntu:1"
	secrets   = "proxies:\n  https_proxy: http://me:hunter2@proxy.example.net:3128\n"
	moreNTP   = "ntp:\n  enabled: true\n  servers:\n    - 192.0.2.7\n"
)

// kinds holds one file of each kind that users write, and a command whose output shows that it was read.
var kinds = []struct {
	beside                        files
	file, content, command, shows string
}{
	{plainSite, "site/values.yaml", minimal + moreNTP, "render site --unit cluster", "192.0.2.7"},
	{plainSite, "site/secrets.yaml", secrets, "render site --unit flux-system --show-secrets", "kind: Secret"},
	{plainSite, "site/coppice.yaml", "registry:\n  push: registry.example.net/mine\n", "render site", "registry.example.net/mine"},
	{plainSite, "more.yaml", moreNTP, "explain site ntp.servers -f more.yaml", "192.0.2.7"},
	{
		plainSite, "site/os-images.lock.yaml",
		fmt.Sprintf("format: 1\nimages:\n  %s:\n    digest: sha256:%s\n    attributes:\n      sha256: %[2]s\n      os-release: 24.10\n", lockedURI, strings.Repeat("a", 64)),
		"explain site _os_images_lock", "24.10",
	},
	{environment, "site/kustomization.yaml", environment["site/kustomization.yaml"], "explain site cluster.k8s_version", "v1.34.3"},
	{environment, "site/release.yaml", environment["site/release.yaml"], "explain site cluster.k8s_version", "v1.34.3"},
	{environment, "site/values.yaml", minimal + moreNTP, "render site --unit cluster", "192.0.2.7"},
	{environment, "site/secrets.yaml", secrets, "render site --unit flux-system --show-secrets", "kind: Secret"},
	{
		chart.with(files{"chart/templates/out.yaml": `found: {{ (lookup "v1" "Node" "" "a").metadata.name }}`}), "facts.yaml",
		"apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n", "template chart --facts facts.yaml", "found: a",
	},
	{
		files{"mr.md": "* [x] ☁ capd 🚀 kubeadm 🛠 big 🐧 ubuntu\n"}, "library.yaml",
		"format: 1\noptions:\n  big:\n    implies: [ha]\n", "ci parse mr.md --library library.yaml", "big",
	},
	{files{}, "mr.md", "Some words.\n\n* [x] ☁ capd 🚀 kubeadm 🐧 ubuntu\n", "ci parse mr.md", "[x] ☁capd"},
}

var lineNumber = regexp.MustCompile(`\.yaml:\d+ *`)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind.file, func(t *testing.T) {
			run := func(content string) result {
				got := here(t, kind.beside.with(files{kind.file: content}).write(t), strings.Fields(kind.command)...)
				got.out = lineNumber.ReplaceAllString(got.out, "")
				return got
			}
			clean := run(kind.content)
			if clean.code != 0 || !strings.Contains(clean.out, kind.shows) {
				t.Fatalf("the clean file gives %+v", clean)
			}
			for _, s := range savings {
				if path.Ext(kind.file) == ".md" && (s.name == "duplicate key" || s.name == "merge conflict") {
					continue
				}
				t.Run(s.name, func(t *testing.T) {
					if got := run(s.save(kind.content)); s.cause != "" {
						got.refused(t, path.Base(kind.file), s.cause)
					} else if got.code != 0 || got.out != clean.out {
						t.Errorf("exit code %d, and the output is not the clean file's:\n%s", got.code, got.err)
					}
				})
			}
		})
	}
}

func TestAnEmptyFileIsNoFile(t *testing.T) {
	clean := here(t, plainSite.write(t), "render", "site")
	for _, content := range []string{"", "\ufeff", "\xff\xfe", "# later\r\n", "---\n", "---\n...\n", "{}"} {
		dir := plainSite.with(files{"site/secrets.yaml": content, "site/coppice.yaml": content, "more.yaml": content}).write(t)
		if got := here(t, dir, "render", "site", "-f", "more.yaml"); got != clean || got.code != 0 {
			t.Errorf("%q changes the result: %s", content, got.err)
		}
	}
	here(t, plainSite.with(files{"site/os-images.lock.yaml": ""}).write(t), "lint", "site").refused(t, "os-images.lock.yaml", "images lock")
	here(t, environment.with(files{"site/kustomization.yaml": ""}).write(t), "lint", "site").refused(t, "kustomization.yaml", "empty")
}

const metal = `cluster_virtual_ip: 192.0.2.2
ntp: {enabled: true, servers: [192.0.2.7]}
os_images:
  image: {uri: "https://images.example.net/a.raw", image-format: raw, sha256: "1111111111111111111111111111111111111111111111111111111111111111", os-release: "24.10", k8s-flavor: kubeadm, k8s-version: 1.34.3}
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpk}
  control_plane_replicas: 1
  capm3:
    os_image_selector: {os-release: '24.10'}
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.10, end: 192.0.2.19, interface: eth0}
  control_plane: {network_interfaces: {eth0: {type: phy}}}
  baremetal_hosts:
    a:
      bmh_metadata: {labels: {release: "1.30", spare: "no", rack: "010"}}
      bmh_spec: {online: true, bootMACAddress: "52:54:00:12:34:56", bmc: {address: "redfish-virtualmedia://bmc.example.net/1"}}
`

func TestValuesAsPeopleTypeThem(t *testing.T) {
	const credentials = "cluster: {baremetal_host_default: {credentials: {username: admin, password: \"007.10\"}}}"
	run := func(old, typed string) result {
		if !strings.Contains(metal+credentials, old) {
			t.Fatalf("the site has no %s", old)
		}
		site := files{"site/values.yaml": strings.Replace(metal, old, typed, 1), "site/secrets.yaml": strings.Replace(credentials, old, typed, 1)}
		return here(t, site.write(t), "render", "site", "--show-secrets")
	}
	clean := run("", "")
	if clean.code != 0 {
		t.Fatal(clean.err)
	}
	unquoted := func(text string) [2]string { return [2]string{text, text[1 : len(text)-1]} }
	for _, edit := range [][2]string{
		unquoted(`"52:54:00:12:34:56"`), unquoted(`"1.30"`), unquoted(`"no"`), unquoted(`"010"`), unquoted(`"24.10"`), unquoted(`'24.10'`), unquoted(`"007.10"`),
		unquoted(`"` + strings.Repeat("1", 64) + `"`),
		{"enabled: true", "enabled: yes"}, {"enabled: true", "enabled: On"}, {"online: true", "online: yes"},
		{"control_plane_replicas: 1", `control_plane_replicas: "1"`},
		{"ntp: {enabled: true, ", "_internal: {on: &on {enabled: true, servers: []}}\nntp: {<<: *on, "},
	} {
		if got := run(edit[0], edit[1]); got.out != clean.out {
			t.Errorf("%s changes the result: %s", edit[1], got.err)
		}
	}
	for _, version := range []string{"1.34.3", "1.30", "v1.34", "V1.34.3"} {
		if got := run("k8s_version: v1.34.3", "k8s_version: "+version); got.out != clean.out {
			got.refused(t, "values.yaml:6", "k8s_version")
		}
	}
}

func TestAPipeMayGiveValues(t *testing.T) {
	dir := plainSite.with(files{"more.yaml": pipe, "source": moreNTP}).write(t)
	if got, _ := apart(t, dir, "cat source >more.yaml &", "explain", "site", "ntp.servers", "-f", "more.yaml"); !strings.Contains(got.out, "192.0.2.7") {
		t.Errorf("got %+v", got)
	}
}

func TestAFileThatCannotBeReadIsTheOnlyMistake(t *testing.T) {
	fleet := files{"site/values.yaml": metal, "site/workload-clusters/edge/values.yaml": metal}
	for name, args := range map[string][]string{"site/values.yaml": {"lint", "site"}, "more.yaml": {"lint", "site", "-f", "more.yaml"}} {
		got := here(t, fleet.with(files{name: "a:\n\tb: 1"}).write(t), args...)
		if got.refused(t, "tabs"); strings.Contains(got.err, "workload-clusters") {
			t.Errorf("a workload cluster is judged without what it inherits:\n%s", got.err)
		}
	}
}
