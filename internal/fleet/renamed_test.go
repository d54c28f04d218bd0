package fleet

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/plan"
)

func TestASaltDoesNotReconfigureAProvider(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	const (
		first, second = "secret_salt=made-up-salt-of-the-first ", "secret_salt=made-up-salt-of-another "
		variable      = "units.capm3.providers.InfrastructureProvider.variables.OTHER=1"
		unknown       = "control-plane unknown 0/0/0; md0 unknown 0/0/0; md1 unknown 0/0/0"
	)
	own := func(value string) string {
		return first + "units.capi.providers.CoreProvider.spec.configSecret.name=mine units.capi.providers.CoreProvider.spec.configSecret.namespace=a units.mine.enabled=true " +
			"units.mine.objects.a.apiVersion=v1,units.mine.objects.a.kind=Secret,units.mine.objects.a.metadata.name=mine,units.mine.objects.a.metadata.namespace=a,units.mine.objects.a.stringData.A=" + value + " "
	}
	for _, tc := range []struct{ name, before, after, want string }{
		{"a first salt", "", first, ""},
		{"another salt", first, second, ""},
		{"a variable", first, first + variable, unknown},
		{"another salt and a variable", first, second + variable, unknown},
		{"a Secret of the user's own, under one name", own("a"), own("b"), unknown},
		{"that Secret and another salt", own("a"), own("a") + second, ""},
		{"a first salt and a variable", "", first + variable, unknown},
	} {
		t.Run(tc.name, func(t *testing.T) {
			old, next := load(t, dir, tc.before), load(t, dir, tc.after)
			if got := brief(offline(t, old, next, "").Clusters[0]); got != tc.want {
				t.Errorf("offline: got %q, want %q", got, tc.want)
			}
			if tc.before == "" {
				return
			}
			// A live plan reads only the Secrets that the next release has.
			before, _, err := assume(old.Management())
			if err != nil {
				t.Fatal(err)
			}
			after := afterOf(next.Management())
			if after.Units, err = plan.ContentOf(next.Management().Release); err != nil {
				t.Fatal(err)
			}
			read := plan.Refs(after.Units)
			for i, u := range before.Units {
				before.Units[i].Objects = slices.DeleteFunc(slices.Clone(u.Objects), func(o *unstructured.Unstructured) bool {
					return o.GetKind() == "Secret" && !read[plan.RefOf(o)]
				})
			}
			pair := plan.Pair{Before: before, After: after}
			if got := brief(plan.NewFleet(pair, plan.Options{}).Cluster(pair)); got != tc.want {
				t.Errorf("without the old Secret: got %q, want %q", got, tc.want)
			}
		})
	}
}
