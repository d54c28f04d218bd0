package baremetal

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

type servedUnlessGone struct{}

func (servedUnlessGone) Download(_ context.Context, url, _ string) (bool, error) {
	if url == "gone" {
		return false, errors.New("nothing answers")
	}
	return true, nil
}

// Each step starts from where the one before left the host.
func TestLifeOfAHost(t *testing.T) {
	type fields = simulator.Fields
	object := simulator.Object(HostKind())
	object.SetName("host")
	object.Object["spec"] = fields{"online": true, "bmc": fields{"address": "redfish://bmc.example.invalid", "credentialsName": "bmc"}}
	api := fake.NewClientBuilder().WithObjects(object).WithStatusSubresource(object).Build()
	o := &operator{client: api, images: servedUnlessGone{}, disks: simulator.NewLedger(), servers: &Servers{}}

	set := func(change fields) func() error {
		return func() error { return simulator.Set(t.Context(), api, object, change) }
	}
	image := func(url, checksum string) func() error {
		return set(fields{"spec": fields{"image": Image{URL: url, Checksum: checksum}}})
	}
	// move loses the status, as a move does.
	move := func(annotations fields) func() error {
		return func() error {
			return errors.Join(set(fields{"metadata": fields{"annotations": annotations}})(), simulator.SetStatus(t.Context(), api, object, fields{"provisioning": nil}))
		}
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "bmc"}, Data: map[string][]byte{"username": []byte("u"), "password": []byte("p")}}
	for _, step := range []struct {
		name           string
		do             func() error
		state, message string
		provisionings  int
	}{
		{"no Secret", set(nil), registering, "Secret bmc not found", 0},
		{"its Secret", func() error { return api.Create(t.Context(), secret) }, Available, "", 0},
		{"an image that is not served", image("gone", "a"), provisioning, "nothing answers", 0},
		{"an image", image("first", "a"), Provisioned, "", 1},
		{"another checksum", image("first", "b"), Provisioned, "", 1},
		{"another URL", image("second", "b"), Provisioned, "", 2},
		{"moved under a pause", move(fields{PausedAnnotation: "", StatusAnnotation: `{"provisioning": {"state": "provisioned", "image": {"url": "second"}}}`}), "", "", 2},
		{"unpaused", set(fields{"metadata": fields{"annotations": fields{PausedAnnotation: nil}}}), Provisioned, "", 2},
		{"moved without its status", move(nil), Provisioned, "", 3},
		{"released", set(fields{"spec": fields{"image": nil}}), Available, "", 3},
	} {
		if err := step.do(); err != nil {
			t.Fatalf("%s: %v", step.name, err)
		}
		for range 8 {
			if _, pending := errors.AsType[simulator.Pending](o.reconcile(t.Context(), object.DeepCopy())); pending {
				break
			}
		}
		host := reread(t, api, object)
		count := o.disks.Counts()["BareMetalHost//host"]
		if got := host.Status; got.Provisioning.State != step.state || !strings.Contains(got.ErrorMessage, step.message) || count != step.provisionings {
			t.Fatalf("%s: %+v, provisioned %d times", step.name, got, count)
		}
	}
}

func reread(t *testing.T, api client.Client, object *unstructured.Unstructured) *Host {
	t.Helper()
	getErr := api.Get(t.Context(), client.ObjectKeyFromObject(object), object)
	host, err := ReadHost(object)
	if err := errors.Join(getErr, err); err != nil {
		t.Fatal(err)
	}
	return host
}
