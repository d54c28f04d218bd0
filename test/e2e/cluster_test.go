package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kind is written Kind.version.group.
type kind string

const (
	clusters           kind = "Cluster.v1beta2.cluster.x-k8s.io"
	machines           kind = "Machine.v1beta2.cluster.x-k8s.io"
	machineDeployments kind = "MachineDeployment.v1beta2.cluster.x-k8s.io"
	controlPlanes      kind = "KubeadmControlPlane.v1beta2.controlplane.cluster.x-k8s.io"
	configTemplates    kind = "KubeadmConfigTemplate.v1beta2.bootstrap.cluster.x-k8s.io"
	kustomizations     kind = "Kustomization.v1.kustomize.toolkit.fluxcd.io"
	ociRepositories    kind = "OCIRepository.v1.source.toolkit.fluxcd.io"
	configMaps         kind = "ConfigMap.v1."
	secrets            kind = "Secret.v1."
)

// named returns an object of the kind in the management cluster's namespace.
func (k kind) named(name string) *unstructured.Unstructured {
	gvk, _ := schema.ParseKindArg(string(k))
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(*gvk)
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

// api is a cluster's API server. Its methods work in the management cluster's namespace, and fail the test on an error.
type api struct {
	client.Client
	config *rest.Config
	t      *testing.T
}

// api connects to "bootstrap", or to a cluster by its name.
func (l *lab) api(t *testing.T, cluster string) api {
	t.Helper()
	kubeconfig, err := l.box.Kubeconfig(t.Context(), cluster)
	check(t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	check(t, err)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	c, err := client.New(config, client.Options{})
	check(t, err)
	return api{c, config, t}
}

func (l *lab) hasBootstrapCluster(t *testing.T) bool {
	t.Helper()
	_, found, err := l.box.FindBootstrap(t.Context())
	check(t, err)
	return found
}

// get returns nil if there is no such object.
func (a api) get(k kind, name string) *unstructured.Unstructured {
	a.t.Helper()
	o := k.named(name)
	err := a.Get(a.t.Context(), client.ObjectKeyFromObject(o), o)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	check(a.t, err)
	return o
}

func (a api) list(k kind, opts ...client.ListOption) []unstructured.Unstructured {
	a.t.Helper()
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(k.named("").GroupVersionKind())
	if err := a.List(a.t.Context(), &list, append(opts, client.InNamespace(namespace))...); !meta.IsNoMatchError(err) {
		check(a.t, err)
	}
	return list.Items
}

// names returns the sorted names of the objects of a kind.
func (a api) names(k kind, opts ...client.ListOption) []string {
	a.t.Helper()
	var names []string
	for _, o := range a.list(k, opts...) {
		names = append(names, o.GetName())
	}
	slices.Sort(names)
	return names
}

// patch applies a JSON merge patch.
func (a api) patch(k kind, name, patch string) {
	a.t.Helper()
	check(a.t, a.Patch(a.t.Context(), k.named(name), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// field returns the value at a dotted path, or nil.
func field(o *unstructured.Unstructured, path string) any {
	if o == nil {
		return nil
	}
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	return value
}

// write is a change that an API server accepted.
type write struct {
	verb, name string
	// object is what was stored. It is of little use after a deletion.
	object *unstructured.Unstructured
}

// request is an entry of an audit log.
type request struct {
	Verb, RequestURI string
	ObjectRef        struct{ Resource, Name string }
	ResponseStatus   struct {
		Code    int
		Message string
	}
	ResponseObject json.RawMessage
}

// requests returns what a cluster's audit log holds, less the dry runs.
func (l *lab) requests(t *testing.T, cluster string) []request {
	t.Helper()
	log, err := os.ReadFile(l.box.AuditLog(cluster))
	check(t, err)
	var requests []request
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		var r request
		check(t, json.Unmarshal(line, &r))
		if !strings.Contains(r.RequestURI, "dryRun=") {
			requests = append(requests, r)
		}
	}
	return requests
}

// writes returns every change to some resources since a cluster started, from its audit log.
func (l *lab) writes(t *testing.T, cluster string, resources ...string) []write {
	t.Helper()
	var writes []write
	for _, r := range l.requests(t, cluster) {
		if !slices.Contains(resources, r.ObjectRef.Resource) || r.ResponseStatus.Code >= 300 {
			continue
		}
		w := write{r.Verb, r.ObjectRef.Name, &unstructured.Unstructured{}}
		check(t, w.object.UnmarshalJSON(r.ResponseObject))
		w.name = cmp.Or(w.name, w.object.GetName())
		writes = append(writes, w)
	}
	return writes
}
