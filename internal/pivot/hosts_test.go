package pivot

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/deploy/guard"
)

const claimed = `spec: {consumerRef: {kind: Metal3Machine, name: m}}, `

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func host(t *testing.T, annotations, rest string) *unstructured.Unstructured {
	t.Helper()
	return parse(t, `{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: h, annotations: {`+annotations+`}}, `+rest+`}`)
}

func in(state string) string { return `status: {provisioning: {state: ` + state + `}}` }

func TestOnlySteadyHostsMove(t *testing.T) {
	for _, test := range []struct{ annotations, host, want string }{
		{"", claimed + in("provisioned"), ""},
		{"", in("available"), ""},
		{"", `status: {errorMessage: no BMC, provisioning: {state: registering}}`, ""},
		{"", in("inspecting"), "host h to be steady (it is inspecting)"},
		{"", claimed + in("provisioning"), "host h to be steady"},
		{hostPausedAnnotation + ": mine", claimed + in("provisioned"), "not by coppice"},
	} {
		m := &mover{Options: Options{Source: fake.NewClientBuilder().WithObjects(host(t, test.annotations, test.host)).Build()}}
		awaited, err := m.hostsSteady(t.Context())
		if got := fmt.Sprint(awaited, err); !strings.Contains(got, test.want) || (test.want == "") != (awaited == "" && err == nil) {
			t.Errorf("%s: got %s, want %q", test.host, got, test.want)
		}
	}
}

func TestAClaimedHostMovesOnlyWithItsStatus(t *testing.T) {
	paused := hostPausedAnnotation + ": " + providerPause
	saved := func(state string) string {
		return paused + ", " + hostStatusAnnotation + `: '{"provisioning": {"state": "` + state + `"}}'`
	}
	for annotations, moves := range map[string]bool{"": false, paused: false, saved("provisioning"): false, saved("provisioned"): true} {
		if got := notAtRest([]*unstructured.Unstructured{host(t, annotations, claimed+in("provisioned"))}); (got == "") != moves {
			t.Errorf("with %q: waits for %q", annotations, got)
		}
	}
}

func TestASpareIsPausedForTheMoveOnly(t *testing.T) {
	for annotations, want := range map[string][2]string{"": {pivotPause, ""}, hostPausedAnnotation + ": mine": {"mine", "mine"}} {
		spare := host(t, annotations, in("available"))
		api := fake.NewClientBuilder().WithObjects(spare).Build()
		m := &mover{Options: Options{Source: api, Target: api}}
		if checkHostsMove(t.Context(), api, "", nil) == nil {
			t.Error("a spare may stay behind")
		}
		_, pauseErr := m.pauseFreeHosts(t.Context())
		readErr := api.Get(t.Context(), client.ObjectKeyFromObject(spare), spare)
		during := spare.GetAnnotations()[hostPausedAnnotation]
		_, resumeErr := m.resumeHosts(t.Context())
		err := errors.Join(pauseErr, readErr, resumeErr, api.Get(t.Context(), client.ObjectKeyFromObject(spare), spare))
		if got := [2]string{during, spare.GetAnnotations()[hostPausedAnnotation]}; got != want || err != nil {
			t.Errorf("paused by %q, want %q: %v", got, want, err)
		}
	}
}

func TestReleaseLeavesACloudResource(t *testing.T) {
	port := parse(t, `{apiVersion: openstack.k-orc.cloud/v1alpha1, kind: Port, metadata: {name: p}, spec: {managementPolicy: managed}}`)
	api := &deletions{Client: fake.NewClientBuilder().WithObjects(port).Build()}
	if err := releaseObject(t.Context(), api, guard.NewGiver(api), identify(port)); err != nil || api.onDelete != "detach" {
		t.Errorf("deleted with onDelete %q: %v", api.onDelete, err)
	}
}

// deletions records how the last deleted object was stored.
type deletions struct {
	client.Client
	onDelete string
}

func (d *deletions) Delete(ctx context.Context, o client.Object, options ...client.DeleteOption) error {
	stored, err := identify(o.(*unstructured.Unstructured)).read(ctx, d.Client)
	if err != nil {
		return err
	}
	d.onDelete, _, _ = unstructured.NestedString(stored.Object, "spec", "managedOptions", "onDelete")
	return d.Client.Delete(ctx, o, options...)
}
