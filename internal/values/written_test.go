package values

import (
	"encoding/json"
	"testing"
)

func TestSettingOneItemKeepsTheTextOfTheOthers(t *testing.T) {
	below := mustParse(t, "values.yaml", "files: [{mode: 0640}, {mode: 0600}]")
	edited := ParseSet(Source{Name: "--set"}, "files[1].owner=root", below, &Problems{})
	if got := edited.At("files", "[0]", "mode").AsText(); got != "0640" {
		t.Errorf("got %s", got)
	}
}

func TestBinaryIsItsBytesAlsoOnceStored(t *testing.T) {
	tree := mustParse(t, "values.yaml", "a: !!binary /wBh")
	var stored Stored
	if err := json.Unmarshal([]byte(asJSON(Store(tree))), &stored); err != nil {
		t.Fatal(err)
	}
	again, err := stored.Tree()
	if err != nil || tree.At("a").Text != "\xff\x00a" || len(Diff(tree, again)) > 0 {
		t.Errorf("got %q, then %q, %v", tree.At("a").Text, again.At("a").AsText(), err)
	}
}

func TestASecretReachesAUnitsChartAsWrittenAndSylvasAsHelmReadsIt(t *testing.T) {
	tree := Parse(Source{Name: "secrets.yaml", Secret: true}, []byte("enabled: no\npassword: no\npin: 012345\nport: 80"), &Problems{})
	if got, want := asJSON(tree.ForHelm()), `{"enabled":false,"password":"no","pin":"012345","port":80}`; got != want {
		t.Errorf("a unit's chart gets %s, want %s", got, want)
	}
	if got, want := asJSON(tree.AsFile()), `{"enabled":false,"password":false,"pin":5349,"port":80}`; got != want {
		t.Errorf("Sylva's chart gets %s, want %s", got, want)
	}
}
