package serve

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/imagetest"
	"coppice.dev/coppice/internal/osimage/status"
	"coppice.dev/coppice/internal/osimage/store"
	"coppice.dev/coppice/internal/osimage/usage"
)

var (
	// The provider's older version, which must count as well.
	provider = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta1"}
	operator = schema.GroupVersion{Group: "metal3.io", Version: "v1alpha1"}
)

func newCluster(objects ...client.Object) client.WithWatch {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{provider, operator})
	for _, kind := range []schema.GroupVersionKind{provider.WithKind(usage.Template), provider.WithKind(usage.Machine), operator.WithKind(usage.Host)} {
		mapper.Add(kind, meta.RESTScopeNamespace)
	}
	return fake.NewClientBuilder().WithRESTMapper(mapper).WithObjects(objects...).
		WithIndex(&corev1.ConfigMap{}, "metadata.name", func(o client.Object) []string { return []string{o.GetName()} }).Build()
}

func info(name string, image osimage.Image) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: name}, Data: map[string]string{osimage.InfoKey: osimage.Set{"disk": image}.Info()}}
}

func user(kind schema.GroupVersionKind, sha256, field string) client.Object {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	o.SetNamespace("edge")
	o.SetName("user")
	_ = unstructured.SetNestedField(o.Object, "https://192.0.2.2/"+sha256+"/disk.raw", strings.Split(field, ".")...)
	return o
}

func TestPruneRemovesOnlyWhatNothingRefersTo(t *testing.T) {
	disk, sha256 := imagetest.Disk(10)
	image := osimage.Image{osimage.SHA256: sha256}
	damaged := info(osimage.InfoConfigMap, nil)
	damaged.Data[osimage.InfoKey] = "os_images: ["
	unreadable := interceptor.NewClient(newCluster(), interceptor.Funcs{
		List: func(ctx context.Context, api client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if strings.HasPrefix(list.GetObjectKind().GroupVersionKind().Kind, usage.Host) {
				return errors.New("timed out")
			}
			return api.List(ctx, list, opts...)
		},
	})
	for name, c := range map[string]struct {
		api  client.Client
		want string
	}{
		"nothing":            {newCluster(), "removed"},
		"an inherited copy":  {newCluster(info(osimage.InheritedConfigMap, image)), "removed"},
		"a ConfigMap":        {newCluster(info(osimage.InfoConfigMap, image)), "kept <nil>"},
		"a template":         {newCluster(user(provider.WithKind(usage.Template), sha256, "spec.template.spec.image.url")), "kept <nil>"},
		"a machine":          {newCluster(user(provider.WithKind(usage.Machine), sha256, "spec.image.url")), "kept <nil>"},
		"a claimed host":     {newCluster(user(operator.WithKind(usage.Host), sha256, "spec.image.url")), "kept <nil>"},
		"a provisioned host": {newCluster(user(operator.WithKind(usage.Host), sha256, "status.provisioning.image.url")), "kept <nil>"},
		"a damaged one":      {newCluster(damaged), "kept nothing was removed"},
		"a failed read":      {unreadable, "kept nothing was removed"},
	} {
		dir := store.Store(t.TempDir())
		imagetest.Check(t, dir.Add(sha256, strings.NewReader(string(disk))))
		_, err := Prune(t.Context(), dir, []string{sha256}, c.api, nil)
		left, _ := dir.Sizes()
		if got := fmt.Sprint([]string{"removed", "kept"}[len(left)], " ", err); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestFollowingACluster(t *testing.T) {
	ctx, registry := t.Context(), imagetest.NewRegistry(t)
	disk, sha256 := imagetest.Disk(10)
	described := info(osimage.InfoConfigMap, osimage.Image{osimage.URI: registry.Push("disk:1", disk, sha256).URI, osimage.SHA256: sha256})
	machine := user(provider.WithKind(usage.Machine), sha256, "spec.image.url")
	api := newCluster(described, machine)
	follow := func() running {
		s := start(t, t.TempDir())
		s.running.Go(func() { s.follow(s.ctx, api, nil) })
		s.expectServed(disk)
		return s
	}
	published := func() status.State {
		current, err := status.Read(ctx, api)
		if imagetest.Check(t, err); current == nil {
			return ""
		}
		return current.Images[sha256].State
	}
	s := follow()
	eventually(func() bool { return published() == status.Served })
	s.stop()

	// A server on an empty disk still gets an image that only a machine remembers.
	imagetest.Check(t, api.Delete(ctx, described))
	s = follow()
	if removed, err := status.Prune(ctx, api, []string{sha256}); err != nil || len(removed) > 0 {
		t.Fatalf("while a machine uses it: %v, %v", removed, err)
	}
	eventually(func() bool { return published() == status.Served })
	imagetest.Check(t, api.Delete(ctx, machine))
	s.expectServed(disk)
	if removed, err := status.Prune(ctx, api, []string{sha256}); err != nil || len(removed) != 1 || published() != "" {
		t.Fatalf("once nothing uses it: %v, %v", removed, err)
	}
}

func TestASecretURIIsUsedAndNotPublished(t *testing.T) {
	disk, sha256 := imagetest.Disk(10)
	uri := imagetest.NewRegistry(t).Push("hunter2:1", disk, sha256).URI
	api := newCluster(info(osimage.InfoConfigMap, osimage.Image{osimage.SHA256: sha256}),
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: osimage.SourcesSecret}, Data: map[string][]byte{sha256: []byte(uri)}})
	s := start(t, t.TempDir())
	s.running.Go(func() { s.follow(s.ctx, api, nil) })
	if got := s.await(sha256, status.Served); strings.Contains(fmt.Sprint(got), "hunter2") {
		t.Errorf("got %v", got)
	}
}

func TestAnImageThatIsOnlyListedIsNotDownloaded(t *testing.T) {
	described := info(osimage.InfoConfigMap, osimage.Image{osimage.URI: "oci://127.0.0.1:1/disk:1", osimage.SHA256: imagetest.Sum(nil)})
	described.Annotations = map[string]string{osimage.ServeAnnotation: ""}
	u := usage.Of()
	imagetest.Check(t, u.AddCluster(t.Context(), newCluster(described)))
	if got := u.Report(&status.Status{}).Images; len(got) != 1 || got[0].State != usage.Listed || u.Images[got[0].SHA256].Wanted {
		t.Errorf("got %+v", got)
	}
}
