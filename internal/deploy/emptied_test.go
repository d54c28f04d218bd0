package deploy

import "testing"

func TestAMissingEmptyMapIsFoundAtAnyDepth(t *testing.T) {
	for _, test := range []struct {
		rendered, live string
		missing        bool
	}{
		{"{a: {}}", "{a: null}", true},
		{"{a: {}}", "{b: 1}", true},
		{"{a: [{b: 1}, {b: {}}]}", "{a: [{b: 1}, {}]}", true},
		{"{a: {}}", "{a: {}}", false},
		{"{a: {}}", "{a: {defaulted: 1}}", false},
		{"{a: [], b: null, c: {d: 1}}", "{}", false},
	} {
		const holder = "{apiVersion: example.net/v1, kind: Thing, metadata: {name: a}, spec: "
		if got := emptyMapMissing(object(t, holder+test.rendered+"}").Object, object(t, holder+test.live+"}").Object); got != test.missing {
			t.Errorf("%s against %s: got %t", test.rendered, test.live, got)
		}
	}
}
