package catalog_test

import (
	"strings"
	"testing"
)

func TestANewOpenStackSiteSaysHowToTrustItsCloud(t *testing.T) {
	content, authority := newSite(t, "capo", "cabpk", ""), newAuthority(t)
	content["values.yaml"] = strings.Replace(content["values.yaml"], `# cacert: ""`, "cacert: "+asJSON(authority), 1)
	if got := mustLoad(t, content).Management().Value("cluster", "capo", "cacert").AsText(); got != authority {
		t.Errorf("following the comment gives the authority %q", got)
	}
}
