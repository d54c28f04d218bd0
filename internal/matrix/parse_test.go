package matrix

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	start = "<!-- " + startMarker + " -->\n"
	end   = "\n<!-- " + endMarker + " -->\n"
)

func library(t *testing.T, files ...string) *Library {
	t.Helper()
	lib, err := LoadLibrary(files...)
	if err != nil {
		t.Fatal(err)
	}
	return lib
}

func parse(t *testing.T, description string) *Block {
	t.Helper()
	block, _, err := library(t).Parse("mr.md", strings.NewReader(description))
	if err != nil {
		t.Fatal(err)
	}
	return block
}

func jobsOf(t *testing.T, variants []Variant, all bool) []*Job {
	t.Helper()
	jobs, err := library(t).Jobs(variants, all)
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func requireError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v\nwant an error with %q", err, part)
		}
	}
}

func full() Variant {
	return Variant{Selected: true, Infra: "capo", Bootstrap: "kubeadm", OS: "suse", Options: []string{"ha", "misc"}, Scenario: "rolling-update"}
}

// TestWhatUpstreamMisreads has a case for each input on which Sylva's own parser was seen to fail, or that it accepts by chance.
func TestWhatUpstreamMisreads(t *testing.T) {
	for name, line := range map[string]string{
		"kubeadm, which the legend offers": "* [x] ☁ capo 🚀 kubeadm 🎬 rolling-update 🛠 ha,misc 🐧 suse",
		"U+FE0F after the cloud":           "* [x] ☁\ufe0f capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse",
		"emoji codes":                      "* [x] :cloud: capo :rocket: kadm :clapper: rolling-update :tools: ha,misc :penguin: suse",
		"U+FE0F after the tools":           "* [x] ☁ capo 🚀 kadm 🎬 rolling-update 🛠\ufe0f ha,misc 🐧 suse",
		"two spaces after the clapper":     "* [x] ☁ capo 🚀 kadm 🎬  rolling-update 🛠 ha,misc 🐧 suse",
		"a space after a comma":            "* [x] ☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha, misc 🐧 suse",
		"a capital X":                      "* [X] ☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse",
		"a dash for a bullet":              "- [x] ☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse",
		"CRLF":                             "\r\n* [x] ☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse\r",
		"no space after an icon":           "* [x] ☁capo 🚀kadm 🎬rolling-update 🛠ha,misc 🐧suse",
	} {
		t.Run(name, func(t *testing.T) { equal(t, parse(t, start+line+end).Variants, []Variant{full()}) })
	}
	t.Run("two equivalent lines", func(t *testing.T) {
		block := parse(t, start+"* [x] ☁ capo 🚀 kadm 🛠 misc,ha 🐧 suse\n* [x] 🐧 suse 🛠 ha,misc 🚀 kubeadm ☁ capo"+end)
		jobs := jobsOf(t, block.Variants, false)
		if len(block.Variants) != 2 || len(jobs) != 1 || jobs[0].Lines != 2 {
			t.Errorf("got %d variants and the jobs %+v, want both lines listed and one job for them", len(block.Variants), jobs)
		}
	})
	t.Run("a misspelt option", func(t *testing.T) {
		_, _, err := library(t).Parse("mr.md", strings.NewReader(start+"* [x] ☁ capo 🚀 kadm 🛠 ha,msic 🐧 suse"+end))
		requireError(t, err, `mr.md:2: unknown option "msic"`, "Did you mean misc?")
	})
}

func TestSpellingsOfALine(t *testing.T) {
	for name, line := range map[string]string{
		"backticks and bold": "+ [x] ☁ `capo` 🚀 **kadm** 🎬 `rolling-update` 🛠 `ha`, `misc` 🐧 `suse`",
		"all in backticks":   "* [x] `☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse`",
		"case":               "* [x] :CLOUD: CAPO 🚀 KubeADM 🎬 Rolling-Update 🛠 HA,Misc 🐧 SUSE",
		"aliases":            "* [x] ☁ openstack 🚀 cabpk 🎬 rolling-update :hammer_and_wrench: ha misc, 🐧 opensuse",
		"any order":          "* [x] 🐧 suse 🛠 ha,misc 🎬 rolling-update 🚀 kadm ☁ capo",
		"no space at all":    "*[x]☁capo🚀kadm🎬rolling-update🛠ha,misc🐧suse",
		"odd spaces":         "  *\t[ x ]\u00a0☁\u200b&nbsp;capo 🚀\u2003kadm 🎬 rolling\u2011update 🛠 ha ,misc 🐧 suse  <br>",
		"escapes":            `* \[x\] ☁ capo 🚀 kadm 🎬 rolling\-update :hammer\_and\_wrench: ha,misc 🐧 suse`,
		"quoted and counted": "> 12. [x] ☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse",
		"all in bold":        "* **[x] ☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse**",
		"a drawn box":        "• ☑\ufe0f ☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse",
		"a comment":          "* [x] ☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse <!-- for 🐧 ubuntu, see below -->",
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, parse(t, start+line+end).Variants, []Variant{full()})
			equal(t, parse(t, line).Variants, []Variant{full()})
		})
	}
}

func TestAnyBullet(t *testing.T) {
	for _, mark := range []string{"◦", "▪", "▸", "►", "◆", "→", "➤", "❖", "»", "\uf0b7", "o", "a)", "3."} {
		block := parse(t, mark+" [x] "+full().Name()+"\n"+mark+" "+full().Name()+"\n"+mark+" [x] autorun pipelines")
		unticked := full()
		unticked.Selected = false
		equal(t, block, &Block{Format: 1, Autorun: true, AllowFailure: true, Variants: []Variant{full(), unticked}})
	}
}

func TestWhatDoesNotCountIsMentioned(t *testing.T) {
	const good, other = "* [x] ☁ capo 🚀 rke2 🐧 suse", "☁ capd 🚀 rke2 🐧 suse"
	for description, want := range map[string]string{
		start + good + "\n<!-- * [x] " + other + " -->" + end:             "mr.md:3: warning: this ticked variant is in a comment",
		start + good + "\n# " + other + end:                               "mr.md:3: warning: this variant has other text",
		good + "\n\nalso: " + other:                                       "mr.md:3: warning: this variant has other text",
		good + "\n<!-- * [x] autorun pipelines -->":                       `mr.md:2: warning: this line of the option "autorun pipelines"`,
		good + "\n```\n* [ ] allow failure <!-- ALLOW FAILURE OPTION -->": `mr.md:3: warning: this line of the option "allow failure`,
		"```\n~~~^^\n```\n" + good + "\n````\n```\n* [x] autorun\n````":   `mr.md:7: warning: this line of the option "autorun`,
	} {
		block, warnings, err := library(t).Parse("mr.md", strings.NewReader(description))
		if err != nil || len(warnings) != 1 || len(block.Variants) != 1 || block.Autorun || !block.AllowFailure {
			t.Errorf("%q gives %v, %v, %v", description, block, warnings, err)
			continue
		}
		requireError(t, warnings[0], want)
	}
}

func TestLinesThatCouldBeLost(t *testing.T) {
	const good, other = "* [ ] ☁ capo 🚀 rke2 🐧 suse", "☁ capd 🚀 rke2 🐧 suse"
	for description, want := range map[string]string{
		start + "# * [x] " + other + end:                                                   "mr.md:2: this ticked variant is not a line",
		good + "\n\n| [x] | " + other + " |":                                               "mr.md:3: this ticked variant is not a line",
		start + end + "<li>[x] " + other:                                                   "mr.md:4: this ticked variant is not a line",
		other + "\n☁ cpao 🚀 rek2":                                                          "mr.md:2: unknown infrastructure provider",
		start + good + " <!-- AUTORUN  OPTION -->" + end:                                   "mr.md:2: this line has both",
		good + "\n* [ ] a <!-- AUTORUN OPTION --> * [x] b <!-- SYLVACTL RECORD OPTION -->": "mr.md:2: this line has several global options",
		good + "\n* autorun pipelines [x] <!-- AUTORUN  OPTION -->":                        "mr.md:2: the tick of the option",
		start + end + "* [x] autorun pipelines (for the nightly run)":                      "mr.md:4: this line is no global option",
	} {
		_, _, err := library(t).Parse("mr.md", strings.NewReader(description))
		requireError(t, err, want)
	}
	parse(t, "Passed on "+other+" ✅\n"+start+good+end)
	// Where the option has its line, a task that names it is only a task.
	parse(t, "* [x] check that autorun pipelines start\n"+start+"***\n"+good+end+"* [ ] autorun pipelines")
}

func TestEncodings(t *testing.T) {
	const description = "* [x] ☁ capo 🚀 kadm 🎬 rolling-update 🛠 ha,misc 🐧 suse"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(description)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{wide, "\ufeff" + description} {
		equal(t, parse(t, text).Variants, []Variant{full()})
	}
	_, _, err = library(t).Parse("mr.md", strings.NewReader("caf\xe9\n"+description))
	requireError(t, err, "mr.md is not UTF-8")
}

func TestRenderedPage(t *testing.T) {
	block := parse(t, `Speed things up

• 🚀 faster pivots, on ☁ too
• we saw it with ☁ capo and 🚀 rke2

Icon	Meaning	Values
☁️	Infra	capd, capo
🚀	Bootstrap	kubeadm, rke2

• 🎬 preview ☁️ capd 🚀 kadm 🐧 ubuntu

☁️ capm3 🚀 ck8s 🎬k8s-upgrade 🛠️ oci,light-deploy 🐧 suse

Global config for deployment pipelines

• [x] autorun pipelines
• allow failure on pipelines

Notes:

• Enabling autorun starts them
`)
	equal(t, block, &Block{Format: 1, Autorun: true, Variants: []Variant{
		{Infra: "capd", Bootstrap: "kubeadm", OS: "ubuntu", Options: []string{}, Scenario: "preview"},
		{Infra: "capm3", Bootstrap: "ck8s", OS: "suse", Options: []string{"oci", "light-deploy"}, Scenario: "k8s-upgrade"},
	}})
}

func TestGlobalOptions(t *testing.T) {
	for text, want := range map[string][3]bool{
		"": {false, true, false},
		"* [x] go <!-- AUTORUN  OPTION -->\n* [ ] lenient <!-- ALLOW FAILURE OPTION -->\n- [X] tape <!--sylvactl record option-->": {true, false, true},
		"- [x] `Autorun` pipelines\n- [~] allow failure on pipelines":                                                              {true, false, false},
		"```\n* [x] autorun pipelines <!-- AUTORUN  OPTION -->\n```":                                                               {false, true, false},
	} {
		block := parse(t, start+end+text)
		equal(t, [3]bool{block.Autorun, block.AllowFailure, block.RecordEvents}, want)
	}
}

func TestExamplesAndCommentsDoNotCountAndAreMentioned(t *testing.T) {
	const other = "* [x] ☁ capd 🚀 rke2 🐧 suse"
	description := "```\n" + start + other + end + "```\n" + start + "<!--\n" + other + "\n-->\n#### OpenStack\n" + "* [x] " + full().Name() + end
	block, warnings, err := library(t).Parse("mr.md", strings.NewReader(description))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, block.Variants, []Variant{full()})
	var lines []int
	for _, w := range warnings {
		lines = append(lines, w.Pos.Line)
	}
	equal(t, lines, []int{3, 8})

	// Neither a fence nor a comment that was left open hides the block.
	for _, before := range []string{"```\n", "<!-- to do\n"} {
		equal(t, parse(t, before+start+"* [x] "+full().Name()+end).Variants, []Variant{full()})
	}
}

func TestMistakes(t *testing.T) {
	const good = "* [ ] ☁ capo 🚀 rke2 🐧 suse"
	for description, want := range map[string][]string{
		start + "* [x] ☁ cpao 🚀 rke2 🐧 suse" + end:                               {`mr.md:2: unknown infrastructure provider "cpao"`, "Did you mean capo?"},
		start + "* [ ] ☁ capo 🚀 okd 🐧 leapmicro" + end:                           {`bootstrap provider "okd"`, "ck8s, kubeadm, rke2", `node OS "leapmicro"`},
		start + "* [x] ☁ capo 🚀 rke2" + end:                                      {"mr.md:2: the line has no node OS", "suse, ubuntu"},
		start + good + " ☁ capd" + end:                                           {"a second infrastructure provider"},
		start + good + " 🛠" + end:                                                {"followed by no list of options"},
		start + good + " ha" + end:                                               {`"ha" belongs to no field`, "put 🛠 before it"},
		start + good + " 🟢 harbor" + end:                                         {`"🟢" starts no field`},
		start + good + " :zap: x" + end:                                          {`":zap:" starts no field`},
		start + good + " 🎬 roling-update-no-wkld" + end:                          {"Did you mean rolling-update-no-wkld?"},
		start + good + " 🎬 wkld-k8s-upgrade-no-wkld" + end:                       {"unknown scenario"},
		start + good + " 🎬 sylva-upgrade-from-x.x.x" + end:                       {"No layer stands for that release", "sylva-upgrade-from-1.3.x"},
		start + good + " 🎬 sylva-upgrade-from-*" + end:                           {"unknown scenario"},
		start + good + " 🛠 oci,dev-sources" + end:                                {"mr.md:2: the options dev-sources and oci contradict"},
		start + good + " 🛠 " + strings.Repeat("Token", 10) + end:                 {"unknown option (a word of 50 characters)"},
		start + "* [v] ☁ capo 🚀 rke2 🐧 suse" + end:                               {"neither ticked nor empty"},
		start + "capo with rke2, please" + end:                                   {"mr.md:2: this line is no deployment variant"},
		start + good + end + "* [x] ☁ capd 🚀 rke2 🐧 suse":                        {"mr.md:4: this ticked variant is outside the CI block"},
		"text\n" + start + good:                                                  {"mr.md:2: the CI block that starts here has no end"},
		good + end:                                                               {"mr.md:2: the CI block ends here, and has no start"},
		start + good + end + start + good + end:                                  {"mr.md:4: the CI block of line 1 has this comment already"},
		"<!-- DEPLOYMENT FLAVOUR DEFINITION START -->\n" + good:                  {"mr.md:1:", "Did you mean <!-- " + startMarker},
		good + "\n* [x] capd rke2 suse\n" + good:                                 {"mr.md:2: this line is no deployment variant"},
		good + "\n* [x] ☁ capd":                                                  {"mr.md:2: the line has no bootstrap provider"},
		"• ☁ cpao\n\n" + good + "\n\n* [x] capd rke2 suse":                       {"mr.md:1: unknown infrastructure", "mr.md:5: this line is no deployment variant"},
		good + "\n* [x] autorn pipelines":                                        {"mr.md:2:", "Did you mean autorun pipelines?"},
		good + "\n* [x] go <!-- AUTORUN OPTIONS -->":                             {"mr.md:2: this line is no global option"},
		good + "\n### Global config\n* [x] skip tests":                           {"mr.md:3: this line is no global option"},
		good + "\n* [x] autorun pipelines\n* [ ] a <!-- AUTORUN  OPTION -->":     {"mr.md:3: line 2 says otherwise"},
		"Fix a typo\n\n* [x] 🚀 tested\n":                                         {"mr.md:1: there is no CI block", "coppice ci template"},
		start + "* [x] ☁ a 🚀 rke2 🐧 suse\n\n* [x] ☁ capo 🚀 rke2 🐧 windows" + end: {"mr.md:2:", "mr.md:4:"},
	} {
		_, _, err := library(t).Parse("mr.md", strings.NewReader(description))
		requireError(t, err, want...)
	}
}

func TestTemplate(t *testing.T) {
	text, err := library(t).Template()
	if err != nil {
		t.Fatal(err)
	}
	block := parse(t, text)
	if got := strings.Count(text, "] 🎬") + strings.Count(text, "] ☁"); got != len(block.Variants) || block.Autorun || !block.AllowFailure {
		t.Errorf("its %d lines read as\n%s", got, block)
	}
	// Beyond this, every pipeline would need GitLab's API.
	if length := len([]rune(text)); length > 2000 {
		t.Errorf("it has %d characters, which leaves an author little of the 2,700 in GitLab's variable", length)
	}
}

func parseFile(t *testing.T, path, missing string) *Block {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Skip(missing)
	}
	return parse(t, string(content))
}

func TestSharedMergeRequests(t *testing.T) {
	var all []Variant
	for name, want := range map[string]int{"workload-os-images.txt": 18, "no-proxy-at-pivot.txt": 23} {
		block := parseFile(t, filepath.Join("../../../shared/merge-requests", name), "needs ../shared/merge-requests beside the repository")
		equal(t, len(block.Variants), want)
		all = append(all, block.Variants...)
	}
	equal(t, len(jobsOf(t, all, false)), 0)
	equal(t, len(jobsOf(t, all, true)), 31)
}

func TestSylvasTemplate(t *testing.T) {
	const missing = "set SYLVA_CORE to a checkout of sylva-core"
	if os.Getenv("SYLVA_CORE") == "" {
		t.Skip(missing)
	}
	block := parseFile(t, filepath.Join(os.Getenv("SYLVA_CORE"), ".gitlab/merge_request_templates/Default.md"), missing)
	equal(t, len(jobsOf(t, block.Variants, false)), 8)
	equal(t, [3]bool{block.Autorun, block.AllowFailure, block.RecordEvents}, [3]bool{false, true, false})
}

// FuzzParse requires that whatever is accepted is made of the library's names alone, and reads the same again.
func FuzzParse(f *testing.F) {
	f.Add(start + "* [x] ☁ capo 🚀 kadm 🎬 sylva-upgrade-from-1.3.10-no-wkld 🛠 ha,misc 🐧 suse" + end)
	f.Add("<!--\n```\n• ☁️ capd :rocket: rke2 🐧 `ubuntu`\n-->\n- [x] autorun")
	lib, err := LoadLibrary()
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, description string) {
		block, _, err := lib.Parse("mr.md", strings.NewReader(description))
		if err != nil {
			return
		}
		for _, v := range block.Variants {
			again, err := lib.ParseVariant(v.Name())
			if odd := strings.Trim(v.Name(), "☁🚀🎬🛠🐧 abcdefghijklmnopqrstuvwxyz0123456789.,-"); odd != "" || err != nil || again.Name() != v.Name() {
				t.Errorf("%q reads again as %q, %v", v.Name(), again.Name(), err)
			}
		}
	})
}
