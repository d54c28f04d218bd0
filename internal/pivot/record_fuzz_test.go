package pivot

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// recordHolder is a cluster whose record has this text.
type recordHolder struct {
	client.Reader
	text string
}

func (h recordHolder) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	into.(*corev1.ConfigMap).Data = map[string]string{recordKey: h.text}
	return nil
}

// A record that is there is never taken for none, which would start the pivot again.
func FuzzReadRecord(f *testing.F) {
	for _, seed := range []string{`{"format": 1, "cluster": "a", "source": "u", "phase": "copied", "objects": [{"kind": "Cluster", "name": "a"}]}`, "null", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ReadRecord(t.Context(), recordHolder{text: text})
		if err != nil {
			if !strings.Contains(err.Error(), recordName) {
				t.Errorf("%v does not say where the record is", err)
			}
			return
		} else if r == nil {
			t.Fatalf("%q is taken for no record", text)
		}
		written, _ := json.Marshal(r)
		if again, err := ReadRecord(t.Context(), recordHolder{text: string(written)}); err != nil || again.Phase != r.Phase || !slices.Equal(again.Objects, r.Objects) {
			t.Errorf("%s reads as %+v, %v", written, again, err)
		}
	})
}
