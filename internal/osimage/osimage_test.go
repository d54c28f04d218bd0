package osimage

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/values"
)

func TestSelect(t *testing.T) {
	image := func(os, flavor, version string) Image {
		return Image{URI: "https://example.net/a", "os": os, Flavor: flavor, KubernetesVersion: version, "vendor": "acme"}
	}
	sources := Sources{
		Own: Set{
			"ubuntu": image("ubuntu", "rke2", "1.31.8-rke2r1"), "suse": image("opensuse", "rke2", "1.31.8+rke2r1"),
			"old": image("debian", "rke2", "1.30.1-rke2r1"), "unlocked": {URI: "oci://example.net/a:1", "os": "rocky"},
		},
		Inherited: Set{"theirs": image("ubuntu", "rke2", "1.31.8-rke2r1"), "fallback": image("flatcar", "rke2", "1.31.8-rke2r1")},
	}
	type selector = map[string]string
	for _, c := range []struct {
		selector  selector
		key, want string
	}{
		{selector{"os": "ubuntu"}, "", "own ubuntu"},
		{selector{"os": "open.*"}, "", "own suse"},
		{selector{"os": "flatcar"}, "", "inherited fallback"},
		{selector{KubernetesVersion: "v1.30.*"}, "", "own old"},
		{selector{imageKey: "su.e"}, "", "own suse"},
		{selector{"os": "ubuntu", "vendor": "acme", extraKeys: "true"}, "", "own ubuntu"},
		{selector{"os": "none"}, "old", "own old"},
		{nil, "theirs", "inherited theirs"},
		{selector{"os": "ubuntu|opensuse"}, "", "matches 2 images: suse, ubuntu"},
		{selector{"os": "ubunt|suse"}, "", "matches no image"},
		{selector{"os": "debian"}, "", "Nearest: old (its k8s-version is 1.30.1-rke2r1, not v1.31.8+rke2r1); suse (its os is opensuse, not debian)"},
		{selector{"os": "ubuntu", "hardened": "true"}, "", "Nearest: ubuntu (it has no hardened); the management cluster's theirs"},
		{selector{"os": "rocky"}, "", "coppice images lock"},
		{selector{"os-relase": "noble"}, "", "Did you mean os-release?"},
		{selector{"os": "a)|(b"}, "", "is no regular expression"},
		{nil, "unlocked", "is not locked"},
		{nil, "ubunto", "Did you mean ubuntu?"},
	} {
		choice, err := sources.Select(Query{Selector: c.selector, Key: c.key, Flavor: "rke2", Version: "v1.31.8+rke2r1"})
		got := map[bool]string{false: "own ", true: "inherited "}[choice.Inherited] + choice.Key
		if wrong, ok := errors.AsType[*Error](err); ok {
			got = wrong.Message + " " + wrong.Hint
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v %s: got %q, want %q", c.selector, c.key, got, c.want)
		}
	}
}

func TestPath(t *testing.T) {
	for want, image := range map[string]Image{
		"/1/a%20b.raw": {SHA256: "1", Filename: "a b.raw"},
		"/1/b.raw":     {SHA256: "1", URI: "https://example.net/a/b.raw.gz?c=d/e"},
	} {
		if got := image.Path(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLock(t *testing.T) {
	read := func(text string) (Lock, error) {
		var problems values.Problems
		lock := ReadLock(values.Parse(values.Source{Name: LockFile}, []byte(text), &problems), &problems)
		return lock, problems.Err()
	}
	lock := Lock{"oci://example.net/a:1": {Digest: "sha256:0", Attributes: Image{SHA256: strings.Repeat("1", 64), "os-release": "15.60", "hardened": "false"}}}
	text := string(lock.Marshal())
	if got, err := read(text); err != nil || !reflect.DeepEqual(got, lock) {
		t.Errorf("got %v, %v from\n%s", got, err, text)
	}
	for _, c := range [][3]string{{"format: 1", "format: 2", "format is 2"}, {"format: 1", "", "does not say its format"}, {"digest:", "digets:", "Did you mean digest?"}, {"11", "", "no sha256"}} {
		if _, err := read(strings.Replace(text, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want %s", err, c[2])
		}
	}
}
