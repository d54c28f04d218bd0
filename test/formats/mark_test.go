package formats

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coppice.dev/coppice/internal/deploy/guard"
)

func TestAConsentMarkOpensWholeOnItsOwnObjectAlone(t *testing.T) {
	text := strings.TrimSpace(string(read(t, "testdata/mark-1.txt")))
	o := &metav1.ObjectMeta{UID: "0b8c1f0e-5a7d-4c52-9d6e-3f2a1b4c5d6e", Annotations: map[string]string{"coppice.dev/consent": text}}
	if mark, marked := guard.MarkOf(o); !marked || mark.String() != text {
		t.Errorf("got %q, %t", mark, marked)
	}
	o.UID = "another"
	if _, marked := guard.MarkOf(o); marked {
		t.Error("a copy of the mark counts")
	}
}
