package report

import (
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
)

func fleetOf(n int, after string) *plan.Plan {
	clusters := make([]plan.Cluster, n)
	for i := range clusters {
		clusters[i] = plan.Cluster{
			Name: fmt.Sprint("edge-", i), Units: []plan.Unit{{Name: "cluster", Action: plan.Update}}, Notes: []string{"a note"},
			Pools: []plan.Pool{{Name: "md0", Action: plan.Replace, Size: 2, Replace: 2, Machines: []string{"a", "b"}, Causes: []plan.Cause{
				{Value: "key", Before: "old", After: after, Source: "values.yaml:1", Fields: []string{"Kind.spec"}},
			}}},
		}
	}
	return plan.Of(clusters)
}

func TestAThousandClustersFitOnAScreen(t *testing.T) {
	text := Text(fleetOf(1000, "new"))
	if strings.Count(text, "\n") > 30 || !strings.HasPrefix(text, "2000 machines will be replaced in 1000 of 1000 clusters.") || !strings.Contains(text, "988 pools more") {
		t.Error(text)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	for value, want := range map[string]string{
		"<script>":         "`-> <script>`",
		"@all":             "`-> @all`",
		"[a](http://b)":    "`-> [a](http://b)`",
		"`x``":             "``` -> `x`` ```",
		"a\n/merge":        "`-> \"a\\n/merge\"`",
		"\x1b[2J\u202eabc": "`-> [2J` abc",
	} {
		p := fleetOf(1, value)
		if got := Markdown(p); !strings.Contains(got, "old "+want+"\n") {
			t.Errorf("%q gave:\n%s", value, got)
		}
		if got := Text(p); strings.ContainsAny(got, "\x1b\u202e") || strings.Contains(got, "\n/merge") {
			t.Errorf("%q gave %q", value, got)
		}
	}
}

func TestADiffCannotCloseItsFence(t *testing.T) {
	p := fleetOf(1, "new")
	p.Clusters[0].Units[0].Objects = []plan.Object{{Action: plan.Update, Diff: " ```\n"}}
	if got := Markdown(p); !strings.Contains(got, "````diff\n ```\n````\n") {
		t.Error(got)
	}
	p.Clusters[0].Units[0].Objects[0].Diff = strings.Repeat("+line\n", 20_000)
	if got := Markdown(p); len(got) > 65_536 || !strings.Contains(got, "too long") || !strings.Contains(got, "2 machines will be replaced") {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestADiffCannotReorderWhatIsRead(t *testing.T) {
	p := fleetOf(1, "new")
	p.Clusters[0].Units[0].Objects = []plan.Object{{Action: plan.Update, Diff: "-a\n+\u202eb\u009b\n"}}
	if got := Markdown(p); !strings.Contains(got, "diff\n-a\n+ b \n```") {
		t.Errorf("got %q", got)
	}
}
