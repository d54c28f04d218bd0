package values

import "testing"

func TestADuplicateKeyHasItsCode(t *testing.T) {
	var problems Problems
	Parse(Source{Name: "v"}, []byte("a: 1\na: 2\n"), &problems)
	if all := problems.All(); len(all) != 1 || all[0].Code != DuplicateKey {
		t.Errorf("got %v", all)
	}
}

func TestAProblemConcernsItsPathWhateverItsMessageSays(t *testing.T) {
	problem := &Problem{Path: Path{"files", "a b", "content"}, Message: "other is wrong"}
	for path, want := range map[string]bool{"files": true, "files.a b.content": true, "files.a b.content.inner": true, "files.a": false, "other": false} {
		if got := problem.Concerns(ParsePath(path)); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
	if !(&Problem{}).Concerns(Path{"any"}) {
		t.Error("a problem without a path must count for every value")
	}
}
