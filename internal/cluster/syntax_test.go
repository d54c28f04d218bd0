package cluster

import (
	"strings"
	"testing"
)

func TestImageNames(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("0", 64)
	for text, want := range map[string]bool{
		"a": true, "kindest/node:v1.34.3": true, "Registry.example.net:5000/a/b_c:1-2" + digest: true, "[::1]:5000/a" + digest: true,
		"": false, "https://a/b": false, "a/B": false, "a:v1+rke2r1": false, "a:": false, "a b": false, "a@sha256:0": false,
	} {
		if IsImage(text) != want {
			t.Errorf("IsImage(%q) is not %v", text, want)
		}
	}
}
