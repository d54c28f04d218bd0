package baremetal

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

const testBMC = "redfish-virtualmedia://bmc.example.invalid/1"

// inspectedHost makes an available host. It returns a function that edits the host's spec and lets the operator finish.
func inspectedHost(t *testing.T, servers *Servers, annotations map[string]string, others ...client.Object) (edit func(simulator.Fields) *unstructured.Unstructured) {
	t.Helper()
	object := simulator.Object(HostKind())
	object.SetName("host")
	object.SetAnnotations(annotations)
	object.Object["spec"] = simulator.Fields{"online": true, "bootMACAddress": "02:00:00:00:00:01", "bmc": simulator.Fields{"address": testBMC, "credentialsName": "bmc"}}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "bmc"}, Data: map[string][]byte{"username": []byte("u"), "password": []byte("p")}}
	api := fake.NewClientBuilder().WithObjects(append(others, object, secret)...).WithStatusSubresource(object).Build()
	o := &operator{client: api, images: servedUnlessGone{}, disks: simulator.NewLedger(), servers: servers}
	edit = func(spec simulator.Fields) *unstructured.Unstructured {
		t.Helper()
		if err := simulator.Set(t.Context(), api, object, simulator.Fields{"spec": spec}); err != nil {
			t.Fatal(err)
		}
		for range 8 {
			if err := o.reconcile(t.Context(), object.DeepCopy()); err != nil {
				t.Fatal(err)
			}
		}
		return reread(t, api, object).Unstructured
	}
	edit(simulator.Fields{})
	return edit
}

func TestWhenDisksAreCleaned(t *testing.T) {
	type fields = simulator.Fields
	image := Image{URL: "image"}
	for name, c := range map[string]struct {
		edits []fields
		kept  bool
	}{
		"not at inspection":                        {[]fields{{}}, true},
		"before the first image":                   {[]fields{{"image": image}}, false},
		"never, if cleaning ends with that image":  {[]fields{{"image": image, "automatedCleaningMode": "disabled"}}, true},
		"when the image is taken away":             {[]fields{{"image": image}, {"image": nil}}, false},
		"not then, if cleaning has ended meantime": {[]fields{{"image": image}, {"automatedCleaningMode": "disabled"}, {"image": nil}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			servers := &Servers{}
			servers.Write(testBMC, "/dev/sdb", "data")
			edit := inspectedHost(t, servers, nil)
			for i, spec := range c.edits {
				if i > 0 {
					servers.Write(testBMC, "/dev/sdb", "data")
				}
				edit(spec)
			}
			if got := servers.Read(testBMC, "/dev/sdb"); (got == "data") != c.kept {
				t.Errorf("the disk holds %q", got)
			}
		})
	}
}

func TestAServerKeepsTheHardwareThatItWasFirstAskedFor(t *testing.T) {
	template := func(card string) client.Object {
		o := simulator.Object(schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Kind: "Metal3DataTemplate"})
		o.SetName("template")
		link := simulator.Fields{"id": "a", "macAddress": simulator.Fields{"fromHostInterface": card}}
		o.Object["spec"] = simulator.Fields{"networkData": simulator.Fields{"links": simulator.Fields{"ethernets": []any{link}}}}
		return o
	}
	servers := &Servers{}
	inspectedHost(t, servers, map[string]string{"mac.coppice.dev/a": "02:00:00:00:00:02", "coppice.dev/longhorn-mounts": "/dev/disk/by-path/x=/mnt"}, template("enp3s0"))
	reported, err := json.Marshal(inspectedHost(t, servers, nil, template("enp9s0"))(simulator.Fields{}).Object["status"])
	if err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]bool{`"mac":"02:00:00:00:00:02","name":"enp3s0"`: true, "00:00:01": true, "00:00:02": true, "/dev/disk/by-path/x": true, "/dev/sda": true, "enp9s0": false} {
		if strings.Contains(string(reported), part) != want {
			t.Errorf("whether it has %s should be %t: %s", part, want, reported)
		}
	}
}
