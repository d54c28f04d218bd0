package osimage

import (
	"errors"
	"maps"
	"regexp"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/values"
)

// A lock that is accepted is written so that it reads the same.
func FuzzLock(f *testing.F) {
	sum := strings.Repeat("1", 64)
	f.Add("format: 1\nimages:\n  oci://r.example.net/a:1:\n    digest: sha256:" + sum + "\n    attributes: {sha256: " + sum + ", os-release: 24.10, hardened: no, x: ''}\n")
	read := func(content []byte) (Lock, error) {
		var problems values.Problems
		var lock Lock
		if n := values.Parse(values.Source{Name: LockFile}, content, &problems); n != nil {
			lock = ReadLock(n, &problems)
		}
		return lock, problems.Err()
	}
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := read([]byte(text))
		if err != nil {
			return
		}
		again, err := read(lock.Marshal())
		if err != nil || !maps.EqualFunc(lock, again, func(a, b Locked) bool { return a.Digest == b.Digest && maps.Equal(a.Attributes, b.Attributes) }) {
			t.Errorf("%v is written as\n%swhich reads as %v, %v", lock, lock.Marshal(), again, err)
		}
	})
}

// A selector chooses an image if and only if it matches all of the attribute.
func FuzzSelector(f *testing.F) {
	for _, seed := range [][2]string{{"ubuntu|suse", "suse"}, {"ub", "ubuntu"}, {"a)|(b", "a"}, {"24.10", "24x10"}, {"(?i)A", "a"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, selector, value string) {
		sources := Sources{Own: Set{"only": Image{"os": value, Flavor: "rke2", KubernetesVersion: "1.31.8-rke2r1"}}}
		_, err := sources.Select(Query{Selector: map[string]string{"os": selector}, Flavor: "rke2", Version: "v1.31.8+rke2r1"})
		if _, typed := errors.AsType[*Error](err); err != nil && !typed {
			t.Errorf("got a %T", err)
		}
		// An open \Q cannot be anchored, and U+FFFD matches any byte that is no text.
		pattern, malformed := regexp.Compile(selector)
		if malformed != nil || strings.Contains(selector, `\Q`) || strings.ContainsRune(selector, '\ufffd') {
			return
		}
		pattern.Longest()
		if at := pattern.FindStringIndex(value); (at != nil && at[1]-at[0] == len(value)) != (err == nil) {
			t.Errorf("%q against %q: %v", selector, value, err)
		}
	})
}

// An image's address gives back its checksum and its name, and two spellings of a version are one.
func FuzzAddressAndVersion(f *testing.F) {
	f.Add("a b%2F?#.raw", "1.31.8+rke2r1")
	sum := strings.Repeat("a", 64)
	f.Fuzz(func(t *testing.T, name, version string) {
		image := Image{SHA256: sum, Filename: name}
		gotSum, gotName, ok := Served("http://192.0.2.1" + image.Path())
		if name != "" && image.Servable() && (!ok || gotSum != sum || gotName != name) {
			t.Errorf("%q is served as %s, %q", name, gotSum, gotName)
		}
		if other := "v" + strings.ReplaceAll(version, "+", "-"); !strings.HasPrefix(version, "v") && (!SameVersion(version, other) || SameVersion(version, other+"1")) {
			t.Errorf("%q and %q", version, other)
		}
	})
}
