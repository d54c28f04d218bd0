package secrets

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A guess can be tested against whatever is printed, and differs with the secret.
func TestWithoutASaltNothingThatIsPrintedDependsOnASecret(t *testing.T) {
	t.Parallel()
	f := fleet(t, "capm3", "cabpr")
	old, withPaths := f.write(t, planting{"c", ""}), regexp.MustCompile(`Saved\. To carry it out: .*`)
	printed := func(tag string) (text []byte) {
		site := f.write(t, planting{tag, ""})
		text = append(text, run(t, "render", site, "--cluster", "edge").exits(t, 0, "edge-node-").text...)
		planned := run(t, "plan", site, "--from", old, "--diff", "--out", "OUT").exits(t, 0, "machines will be replaced in 2 of 2")
		return append(text, withPaths.ReplaceAll(planned.text, nil)...)
	}
	if diff := cmp.Diff(string(printed("a")), string(printed("b"))); diff != "" {
		t.Errorf("two sites that differ only in their secrets print differently:\n%s", diff)
	}
}

func TestACredentialInAPublicFileIsNeverShown(t *testing.T) {
	const hash = "$6$salt$$WORD0123456789abcdefghij"
	users := map[string]string{
		"cabpk":  `kubeadm: {users: [{name: ops, passwd: "` + hash + `"}]}`,
		"cabpr":  `rke2: {additionalUserData: {config: {users: [{name: ops, passwd: "` + hash + `"}, {name: dev, plain_text_passwd: $WORD}]}}}`,
		"cabpck": `ck8s: {users: [{name: ops, hashed_passwd: "` + hash + `"}]}`,
	}
	const others = `
calico_helm_values: {registry: {password: $WORD}}
cluster:
  additional_files:
    /etc/key: {content: "-----BEGIN PRIVATE KEY-----\n$WORD\n-----END PRIVATE KEY-----\n"}
    /etc/db.ini: {content: "password = $WORD"}
    /etc/source: {content: "https://0123456789abcdef$WORD@example.net"}
`
	for bootstrap, user := range users {
		t.Run(bootstrap, func(t *testing.T) {
			t.Parallel()
			f := files{"values.yaml": merged(t, plain(t, "capd", bootstrap), parse(t, others), parse(t, "cluster: {"+user+"}"))}
			old, site := f.write(t, first), f.write(t, second)
			run(t, "render", site, "--show-secrets").exits(t, 0).shows(t)
			run(t, "render", site).exits(t, 0, "(secret)").clean(t)
			run(t, "explain", site, "cluster").exits(t, 0, "(secret)").clean(t)
			run(t, "plan", site, "--from", old, "--diff", "--out", "OUT").exits(t, 0, "machines will be replaced").clean(t)
			sweepArtifacts(t, site)
		})
	}
}

func TestAChartsHashOfASecretIsHidden(t *testing.T) {
	t.Parallel()
	chart := t.TempDir()
	check(t, os.CopyFS(chart, os.DirFS(smallChart+"core")))
	const unit = `{{ $sums := dict "SECRET" (sha256sum .Values.admin_password | trunc 7) "PUBLIC" (sha256sum "public") }}
{{ include "unit" (list "sums" (dict "path" "./extra" "postBuild" (dict "substitute" $sums))) }}`
	check(t, os.WriteFile(filepath.Join(chart, "charts/sylva-units/templates/sums.yaml"), []byte(unit), 0o600))
	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	site := func(password string) string {
		return files{"values.yaml": "admin_password: " + password, "os-images.lock.yaml": testdata(t, "lock.yaml")}.write(t, first)
	}
	old, next := site("old-password"), site("new-password")
	run(t, "render", next, "--catalog", chart, "--show-secrets").exits(t, 0, sum("new-password")[:7])
	for _, args := range [][]string{{"render", next}, {"plan", next, "--from", old, "--diff"}} {
		o := run(t, append(args, "--catalog", chart)...).exits(t, 0, sum("public"))
		for _, password := range []string{"old-password", "new-password"} {
			if text := string(o.text); strings.Contains(text, sum(password)[:7]) || strings.Contains(text, password) {
				t.Errorf("%s confirms a guess of %s", o.line, password)
			}
		}
	}
}
