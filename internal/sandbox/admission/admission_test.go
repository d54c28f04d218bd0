package admission

import (
	"encoding/base64"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

const ownServer, deadEnd, virtualServer = "https://127.0.0.1:20000", "http://127.0.0.1:20001", "https://192.0.2.2:6443"

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	if text == "" {
		return nil
	}
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

// admit also checks that admitting the result again changes nothing.
func admit(t *testing.T, resource string, object, old *unstructured.Unstructured) error {
	t.Helper()
	rules := Rules{IsOwnServer: func(url string) bool { return url == ownServer }, DeadEnd: deadEnd, GitURL: "http://127.0.0.1:9/releases.git"}
	rules.Locate = func(_, url string) string { return map[string]string{virtualServer: ownServer}[url] }
	found := false
	for _, rule := range rules.all() {
		if rule.resource != resource {
			continue
		}
		if err := rule.apply(object, old); err != nil {
			return err
		}
		again := object.DeepCopy()
		if err := rule.apply(again, object); err != nil || !reflect.DeepEqual(again, object) {
			t.Errorf("a second admission gave %v, %v", again.Object, err)
		}
		found = true
	}
	if !found {
		t.Fatalf("no rule for %s", resource)
	}
	return nil
}

func TestRules(t *testing.T) {
	const (
		fetched      = `metadata: {labels: {` + FetchLabel + `: "true"}}`
		unmarked     = `metadata: {labels: {}}`
		controlPlane = `labels: {cluster.x-k8s.io/control-plane: ""}`
		expiring     = `annotations: {machine.cluster.x-k8s.io/certificates-expiry: "` + certificatesExpiry + `"}`
		pretend      = `external: {endpoints: ["` + pretendEtcd + `"], caFile: ca}`
	)
	for _, test := range []struct{ name, resource, old, object, want, refusal string }{
		{name: "loopback is fetched", resource: "ocirepositories",
			object: `{spec: {url: "oci://127.0.0.1:5000/a", provider: generic}}`,
			want:   `{` + fetched + `, spec: {url: "oci://127.0.0.1:5000/a", provider: generic}}`},
		{name: "a host that looks like loopback is not", resource: "ocirepositories",
			object: `{spec: {url: "oci://127.0.0.1.example.invalid/a"}}`},
		{name: "the label does not survive a new URL", resource: "ocirepositories",
			object: `{` + fetched + `, spec: {url: "oci://example.invalid/a"}}`,
			want:   `{` + unmarked + `, spec: {url: "oci://example.invalid/a"}}`},
		{name: "the sandbox's own repository is fetched", resource: "gitrepositories",
			object: `{spec: {url: "http://127.0.0.1:9/releases.git"}}`,
			want:   `{` + fetched + `, spec: {url: "http://127.0.0.1:9/releases.git"}}`},
		{name: "without its submodules", resource: "gitrepositories",
			object: `{spec: {url: "http://127.0.0.1:9/releases.git", recurseSubmodules: true}}`, refusal: "recurseSubmodules"},
		{name: "no other is", resource: "gitrepositories",
			object: `{` + fetched + `, spec: {url: "http://127.0.0.1/a"}}`,
			want:   `{` + unmarked + `, spec: {url: "http://127.0.0.1/a"}}`},
		{name: "no proxy to loopback", resource: "ocirepositories",
			object: `{spec: {url: "oci://localhost:5000/a", proxySecretRef: {name: p}}}`, refusal: "proxySecretRef"},
		{name: "no cloud credentials", resource: "ocirepositories",
			object: `{spec: {url: "oci://localhost:5000/a", provider: aws}}`, refusal: "provider"},
		{name: "no cloud kubeconfig", resource: "kustomizations",
			object: `{spec: {kubeConfig: {configMapRef: {name: c}}}}`, refusal: "configMapRef"},
		{name: "no key service", resource: "kustomizations",
			object: `{spec: {path: a, decryption: {provider: sops}}}`, want: `{spec: {path: a}}`},
		{name: "pretend etcd leaves no empty parent", resource: "kubeadmconfigs",
			object: `{metadata: {` + controlPlane + `}, spec: {format: x, clusterConfiguration: {etcd: {` + pretend + `}}}}`,
			want:   `{metadata: {` + controlPlane + `, ` + expiring + `}, spec: {format: x}}`},
		{name: "local etcd stays", resource: "kubeadmconfigs",
			object: `{metadata: {` + controlPlane + `}, spec: {clusterConfiguration: {etcd: {local: {dataDir: d}, ` + pretend + `}}}}`,
			want:   `{metadata: {` + controlPlane + `, ` + expiring + `}, spec: {clusterConfiguration: {etcd: {local: {dataDir: d}}}}}`},
		{name: "a user's external etcd stays", resource: "kubeadmconfigs",
			object: `{metadata: {` + controlPlane + `, ` + expiring + `}, spec: {clusterConfiguration: {etcd: {external: {endpoints: [e]}}}}}`},
		{name: "a template's spec is immutable", resource: "devmachinetemplates",
			old: `{spec: {template: {spec: {a: b}}}}`, object: `{spec: {template: {spec: {a: c}}}}`, refusal: "immutable"},
		{name: "an OpenStack cluster's tags are fixed", resource: "openstackclusters",
			old: `{spec: {tags: [a]}}`, object: `{spec: {tags: [b]}}`, refusal: "spec.tags"},
		{name: "its Secret and first endpoint are not", resource: "openstackclusters",
			old: `{spec: {identityRef: {name: a}}}`, object: `{spec: {identityRef: {name: b}, controlPlaneEndpoint: {host: h}}}`},
		{name: "its endpoint is, once set", resource: "openstackclusters",
			old: `{spec: {controlPlaneEndpoint: {host: a}}}`, object: `{spec: {controlPlaneEndpoint: {host: b}}}`, refusal: "immutable"},
		{name: "a Metal3 template's image may move", resource: "metal3machinetemplates",
			old: `{spec: {template: {spec: {image: {url: a, checksum: c}}}}}`, object: `{spec: {template: {spec: {image: {url: b, checksum: c}}}}}`},
		{name: "network data is immutable", resource: "metal3datatemplates",
			old: `{spec: {networkData: {a: b}}}`, object: `{spec: {}}`, refusal: "immutable"},
		{name: "a pool must cover what it gave out", resource: "ippools",
			old: `{status: {indexes: {a: 192.0.2.9}}}`, object: `{spec: {pools: [{start: 192.0.2.10, end: 192.0.2.20}]}}`, refusal: "192.0.2.9"},
		{name: "a host's MAC is fixed", resource: "baremetalhosts",
			old: `{spec: {bootMACAddress: a}}`, object: `{spec: {bootMACAddress: b}}`, refusal: "immutable"},
		{name: "so is its BMC", resource: "baremetalhosts",
			old: `{spec: {bmc: {address: a}}}`, object: `{spec: {bmc: {address: b}}}`, refusal: "immutable"},
		{name: "unless it is registering", resource: "baremetalhosts",
			old: `{spec: {bmc: {address: a}}, status: {provisioning: {state: registering}}}`, object: `{spec: {bmc: {address: b}}}`},
		{name: "RKE2's format has a default", resource: "rke2configs", object: `{}`, want: `{spec: {agentConfig: {format: cloud-config}}}`},
		{name: "a template's metadata may change", resource: "devmachinetemplates",
			old: `{spec: {template: {spec: {a: b}}}}`, object: `{spec: {template: {metadata: {labels: {a: b}}, spec: {a: b}}}}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			object, want := parse(t, test.object), parse(t, test.want)
			if want == nil {
				want = object.DeepCopy()
			}
			err := admit(t, test.resource, object, parse(t, test.old))
			switch {
			case test.refusal != "":
				if err == nil || !strings.Contains(err.Error(), test.refusal) {
					t.Errorf("got %v, want a refusal that names %s", err, test.refusal)
				}
			case err != nil || !reflect.DeepEqual(object, want):
				t.Errorf("got %v, %v\nwant %v", object.Object, err, want.Object)
			}
		})
	}
}

func TestKubeconfigsStayInTheSandbox(t *testing.T) {
	kubeconfig := func(cluster, user string) string {
		return `{apiVersion: v1, kind: Config, clusters: [{name: c, cluster: {` + cluster + `}}], users: [{name: u, user: {` + user + `}}]}`
	}
	own := `server: "` + ownServer + `"`
	for content, replaced := range map[string]bool{
		"a password":                false,
		"clusters: 3":               false,
		kubeconfig(own, "token: t"): false,
		kubeconfig(`server: "https://example.invalid"`, ""):         true,
		kubeconfig(`server: "https://127.0.0.1:6443"`, ""):          true,
		kubeconfig(own+`, proxy-url: "http://example.invalid"`, ""): true,
		kubeconfig(own, "exec: {command: login}"):                   true,
	} {
		data := map[string]any{"value": base64.StdEncoding.EncodeToString([]byte(content))}
		if err := admit(t, "secrets", &unstructured.Unstructured{Object: map[string]any{"data": data}}, nil); err != nil {
			t.Fatal(err)
		}
		stored, _ := base64.StdEncoding.DecodeString(data["value"].(string))
		if !replaced {
			if string(stored) != content {
				t.Errorf("%s became %s", content, stored)
			}
		} else if config, err := clientcmd.RESTConfigFromKubeConfig(stored); err != nil || config.Host != deadEnd {
			t.Errorf("%s became %s (%v)", content, stored, err)
		}
	}
}

func TestAVirtualAddressLeadsToItsCluster(t *testing.T) {
	content := `{apiVersion: v1, kind: Config, clusters: [{name: c, cluster: {server: "` + virtualServer + `"}}], users: [{name: u, user: {token: t}}]}`
	data := map[string]any{"value": base64.StdEncoding.EncodeToString([]byte(content))}
	if err := admit(t, "secrets", &unstructured.Unstructured{Object: map[string]any{"data": data}}, nil); err != nil {
		t.Fatal(err)
	}
	stored, _ := base64.StdEncoding.DecodeString(data["value"].(string))
	if config, err := clientcmd.Load(stored); err != nil || config.Clusters["c"].Server != ownServer || config.AuthInfos["u"].Token != "t" {
		t.Errorf("it became %s (%v)", stored, err)
	}
}
