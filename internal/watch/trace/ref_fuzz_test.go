package trace

import "testing"

func FuzzTargetReadsBack(f *testing.F) {
	f.Add("kustomization/sylva-system/cluster", "")
	f.Add("Cluster/a.b", "edge")
	f.Fuzz(func(t *testing.T, text, namespace string) {
		ref, err := ParseTarget(text, namespace)
		if err != nil {
			return
		}
		if again, err := ParseTarget(ref.String(), "other"); err != nil || again != ref {
			t.Errorf("%q is %s, which reads as %s, %v", text, ref, again, err)
		}
	})
}
