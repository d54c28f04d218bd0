package input

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// standIn is not sops. It prints what `encrypt` has put in the place of the ciphertext.
const standIn = `#!/bin/sh
[ "$1" = --decrypt ] || exit 2
for file; do :; done
sed -n 's/^data: ENC\[AES256_GCM,data:\(.*\),type:str\]/\1/p' "$file" | tr -d '\r' | base64 -d
`

func encrypt(text string) string {
	return "data: ENC[AES256_GCM,data:" + base64.StdEncoding.EncodeToString([]byte(text)) + ",type:str]\nsops:\n  mac: ENC[AES256_GCM,data:AA==,type:str]\n"
}

func useSops(t *testing.T, script string) {
	t.Setenv("PATH", files{"sops": script}.write(t)+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// withSecretObject has a whole Secret among its resources, as Flux's users encrypt it.
var withSecretObject = environment.with(files{
	"site/kustomization.yaml": strings.Replace(strings.Split(environment["site/kustomization.yaml"], "secretGenerator")[0], "- release.yaml", "- release.yaml\n  - hidden.yaml", 1),
})

const secretObject = "apiVersion: v1\nkind: Secret\nmetadata: {name: hidden}\nstringData:\n  secrets: |\n    proxies: {https_proxy: 'http://me:hunter2@proxy.example.net:3128'}\n"

var encryptable = []struct {
	beside                 files
	file, content, command string
}{
	{plainSite, "site/secrets.yaml", secrets, "render site --show-secrets"},
	{plainSite, "more.yaml", secrets, "render site --show-secrets -f more.yaml"},
	{plainSite, "site/coppice.yaml", "registry: {push: registry.example.net/a, username: me, password: hunter2}", "render site --show-secrets"},
	{environment, "site/secrets.yaml", secrets, "render site --show-secrets"},
	{withSecretObject, "site/hidden.yaml", secretObject, "render site --show-secrets"},
	{chart.with(files{"chart/templates/out.yaml": "{{ toYaml .Values }}"}), "given.yaml", secrets, "template chart -f given.yaml"},
}

func TestAnEncryptedFileGivesWhatThePlainOneGives(t *testing.T) {
	useSops(t, standIn)
	for _, c := range encryptable {
		run := func(content string) result {
			return here(t, c.beside.with(files{c.file: content}).write(t), strings.Fields(c.command)...)
		}
		plain, wide := run(c.content), encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))
		for _, content := range []string{encrypt(c.content), wide(encrypt(c.content))} {
			if got := run(content); got != plain || got.code != 0 {
				t.Errorf("%s: %s gives another result: %s", c.command, c.file, got.err)
			}
		}
	}
}

func TestWithoutSopsNothingIsRead(t *testing.T) {
	for cause, script := range map[string]string{
		"no sops on PATH":           "",
		"could not decrypt it: why": "#!/bin/sh\necho why >&2; echo a: hunter2; exit 128",
		"did not print it":          "#!/bin/sh\n",
		"not print it decrypted":    "#!/bin/sh\nfor file; do :; done; cat \"$file\"",
	} {
		t.Run(cause, func(t *testing.T) {
			if useSops(t, script); script == "" {
				t.Setenv("PATH", t.TempDir())
			}
			for _, c := range encryptable {
				got := here(t, c.beside.with(files{c.file: encrypt(c.content)}).write(t), strings.Fields(c.command)...)
				if got.refused(t, filepath.Base(c.file), cause); got.out != "" || strings.Contains(got.err, "hunter2") || strings.Contains(got.err, "ENC[") {
					t.Errorf("%s: got %+v", c.file, got)
				}
			}
		})
	}
}

func TestCiphertextIsNeverAValue(t *testing.T) {
	useSops(t, standIn)
	const stripped = "proxies:\n  https_proxy: ENC[AES256_GCM,data:AA==,type:str]\n"
	for _, beside := range []files{plainSite, environment} {
		here(t, beside.with(files{"site/secrets.yaml": stripped}).write(t), "lint", "site").refused(t, "secrets.yaml:2", "encrypted")
	}
	release := environment.with(files{"site/release.yaml": encrypt(environment["site/release.yaml"])})
	here(t, release.write(t), "lint", "site").refused(t, "release.yaml", "no Secret")
	// What sops protected stays a secret, though a ConfigMap carries it.
	public := environment.with(files{"site/values.yaml": encrypt("_internal: {a: hunter2}")})
	if got := here(t, public.write(t), "explain", "site", "_internal.a"); !strings.Contains(got.out, "(secret)") || strings.Contains(got.out, "hunter2") {
		t.Errorf("got %+v", got)
	}
}

func TestSylvasScriptsMayNotDecryptAFileThatWasPlain(t *testing.T) {
	useSops(t, standIn)
	core, err := filepath.Abs("../../internal/cli/testdata/sylva/core")
	if err != nil {
		t.Fatal(err)
	}
	dir := environment.with(files{"site/secrets.yaml": secrets}).write(t)
	git(t, dir, "", "init", "-q")
	git(t, dir, "", "add", ".")
	git(t, dir, "", "commit", "-qm", "First")
	files{"site/secrets.yaml": encrypt(secrets)}.writeIn(t, dir)
	if got := here(t, dir, "plan", "site", "--from", "git:HEAD", "--catalog", core); !strings.Contains(got.out, "site/secrets.yaml (environment-changed)") {
		t.Errorf("got %+v", got)
	}
}

func TestBothSidesOfAPlanAreDecrypted(t *testing.T) {
	useSops(t, standIn)
	core, err := filepath.Abs("../../internal/cli/testdata/sylva/core")
	if err != nil {
		t.Fatal(err)
	}
	for _, beside := range []files{plainSite, environment} {
		dir := beside.with(files{"site/secrets.yaml": encrypt(secrets)}).write(t)
		git(t, dir, "", "init", "-q")
		git(t, dir, "", "add", ".")
		git(t, dir, "", "commit", "-qm", "First")
		for _, flags := range [][]string{nil, {"--catalog", core}} {
			// Encrypting again changes every byte, and no value.
			for content, changes := range map[string]bool{"# again\n" + secrets: false, strings.Replace(secrets, "hunter2", "hunter3", 1): true} {
				files{"site/secrets.yaml": encrypt(content)}.writeIn(t, dir)
				got := here(t, dir, append([]string{"plan", "site", "--from", "git:HEAD", "--detailed-exitcode"}, flags...)...)
				if got.code == 1 || (got.code != 0) != changes || strings.Contains(got.out+got.err, "hunter") {
					t.Errorf("%v, changed: %v: got %+v", flags, changes, got)
				}
			}
		}
	}
}
