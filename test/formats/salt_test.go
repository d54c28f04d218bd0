package formats

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/live"
)

func TestASaltOpensUnlessItIsOfALaterFormat(t *testing.T) {
	var secret corev1.Secret
	check(t, yaml.Unmarshal(read(t, "testdata/salt-1.yaml"), &secret))
	if got, err := live.Salt(t.Context(), cluster(secret.DeepCopy()), "edge"); err != nil || got != string(secret.Data["salt"]) {
		t.Errorf("got %q, %v", got, err)
	}
	secret.Data["format"] = []byte("2")
	if _, err := live.Salt(t.Context(), cluster(&secret), "edge"); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
