package release

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestDeliveryFromGit(t *testing.T) {
	r := example()
	r.Git = &Branches{Prefix: "releases"}
	d, err := r.Delivery(Origin{Git: Git{URL: "https://git.example.net/a.git", Username: "u", Password: "MARK"}})
	if err != nil {
		t.Fatal(err)
	}
	commit, name := d.Artifact.Digest.Hex, d.Artifact.Name()
	spec, err := json.Marshal(d.Source.Object["spec"])
	want := `{"interval":"24h","ref":{"branch":"releases/ns/c","commit":"` + commit + `"},"secretRef":{"name":"coppice-git-access"},"url":"https://git.example.net/a.git"}`
	if err != nil || d.Source.GetKind() != "GitRepository" || string(spec) != want || len(d.SourceSecrets) != 1 {
		t.Errorf("got %s %s, %v\nwant %s", d.Source.GetKind(), spec, err, want)
	}
	if ref, _, _ := unstructured.NestedStringMap(d.Kustomizations["b"].Object, "spec", "sourceRef"); ref["kind"] != "GitRepository" || ref["name"] != name {
		t.Errorf("a unit reads %v", ref)
	}
	if revision := d.Artifact.Digest.String(); revision != "releases/ns/c@sha1:"+commit || !IsRevisionOf(revision, name) || IsRevisionOf("releases/ns/c@sha1:"+strings.Repeat("0", 40), name) {
		t.Errorf("the revision %s is not told from others", revision)
	}
	for _, object := range d.Artifact.Commit.Objects {
		if bytes.Contains(object, []byte("MARK")) || bytes.Contains(object, []byte("TUFSSw")) {
			t.Errorf("a secret is committed:\n%s", object)
		}
	}
	if again := deliver(t, r).Artifact.Digest.Hex; again != commit {
		t.Errorf("the same release gives the commits %s and %s", commit, again)
	}
}
