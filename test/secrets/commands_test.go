package secrets

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/test/secrets/marker"
)

// sweepPlans runs a plan in each of its forms.
func sweepPlans(t *testing.T, args ...string) {
	t.Helper()
	for _, format := range []string{"text", "json", "markdown"} {
		run(t, slices.Concat([]string{"plan", "--diff", "-o", format}, args)...).exits(t, 0).clean(t)
	}
}

func TestEveryProvider(t *testing.T) {
	for _, infrastructure := range infrastructures {
		for _, bootstrap := range bootstraps {
			t.Run(infrastructure+"-"+bootstrap, func(t *testing.T) {
				t.Parallel()
				f := fleet(t, infrastructure, bootstrap)
				old, site := f.write(t, first), f.write(t, second)
				run(t, "render", site, "--show-secrets").exits(t, 0).shows(t)
				run(t, "render", site).exits(t, 0, "(secret)").clean(t)
				run(t, "render", site, "--context", "bootstrap", "-o", "json").exits(t, 0, "(secret)").clean(t)
				run(t, "render", site, "--cluster", "edge", "--out", "OUT").exits(t, 0, "(secret)").clean(t)
				run(t, "plan", site, "--from", old, "--diff", "--out", "OUT").exits(t, 0, "machines will be replaced in 2 of 2", "(secret)", `"basis"`).clean(t)
				sweepArtifacts(t, site)
			})
		}
	}
}

// sweepArtifacts reads what would be pushed, and the objects that point Flux to it.
func sweepArtifacts(t *testing.T, dir string) {
	site, _, err := render.Load(t.Context(), dir, render.Options{})
	check(t, err)
	for _, r := range append(site.Releases(), site.Management().Bootstrap) {
		artifact, err := r.Artifact()
		check(t, err)
		pushed := output{line: "the " + string(r.Context) + " artifact", text: content(t, artifact)}
		pushed.exits(t, 0, "MachineDeployment").clean(t)
	}
}

func content(t *testing.T, artifact *release.Artifact) []byte {
	if artifact.Commit != nil {
		return bytes.Join(slices.Collect(maps.Values(artifact.Commit.Objects)), nil)
	}
	manifest, manifestErr := artifact.Image.RawManifest()
	config, configErr := artifact.Image.RawConfigFile()
	layers, err := artifact.Image.Layers()
	check(t, errors.Join(manifestErr, configErr, err))
	all := append(manifest, config...)
	for _, layer := range layers {
		archive, err := layer.Compressed()
		check(t, err)
		unzipped, err := gzip.NewReader(archive)
		check(t, err)
		unpacked, err := io.ReadAll(unzipped)
		check(t, errors.Join(err, archive.Close()))
		all = append(all, unpacked...)
	}
	return all
}

func TestEveryOfflineCommand(t *testing.T) {
	for i, infrastructure := range infrastructures {
		t.Run(infrastructure, func(t *testing.T) {
			t.Parallel()
			f := fleet(t, infrastructure, bootstraps[i])
			old, site := f.write(t, first), f.write(t, second)
			sweepPlans(t, site, "--from", old)
			run(t, "plan", site, "--pivot", "--diff").exits(t, 0).clean(t)
			run(t, "lint", site).exits(t, 0).clean(t)
			run(t, "units", site).exits(t, 0, "folder").clean(t)
			run(t, "units", site, "--cluster", "edge", "-o", "json").exits(t, 0, "folder").clean(t)
			for _, key := range []string{"proxies", "_internal", "units.chart", "cluster"} {
				run(t, "explain", site, key).exits(t, 0, "(secret)").clean(t)
			}
			run(t, "explain", site, "cluster", "--cluster", "edge", "-o", "json").exits(t, 0, "(secret)").clean(t)
			run(t, "explain", site, "_internal.token.below").exits(t, 1).clean(t)
		})
	}
}

func TestACIRun(t *testing.T) {
	t.Parallel()
	f := fleet(t, "capd", "cabpk")
	play := func() output {
		return run(t, "ci", "run", ":cloud: capd :rocket: kubeadm :penguin: ubuntu :clapper: simple-update", "--offline", "--site", f.write(t, first), "--out", "OUT")
	}
	play().exits(t, 0, "result.json", "junit.xml").clean(t)
	f["secrets.yaml"] += "cluster_domain: $TEXT\n"
	play().exits(t, 1, "result.json", "cluster_domain is a secret").clean(t)
}

// The old side of a plan has secrets that the new one lacks, and the other way round.
func TestSecretsThatComeAndGo(t *testing.T) {
	t.Parallel()
	with := fleet(t, "capd", "cabpk").write(t, first)
	without := files{"values.yaml": merged(t, plain(t, "capd", "cabpk"))}.write(t, first)
	sweepPlans(t, with, "--from", without)
	sweepPlans(t, without, "--from", with)

	const cluster = "cluster: {k8s_version: v1.34.3, additional_files: {/etc/token: {content: $TEXT}}}\ncalico_helm_values: {licence: $TEXT}\n"
	open := files{"values.yaml": cluster}.write(t, first)
	moved := files{"values.yaml": "cluster: {k8s_version: v1.34.3}", "secrets.yaml": strings.Replace(cluster, "k8s_version: v1.34.3, ", "", 1)}
	run(t, "render", open).exits(t, 0).shows(t)
	sweepPlans(t, moved.write(t, first), "--from", open)
	// Whoever finds a password among the values moves it and changes it at once. The old one may still work.
	sweepPlans(t, moved.write(t, second), "--from", open)
}

func TestAPlanFromGit(t *testing.T) {
	t.Parallel()
	f := alone(t, "capo", "cabpr")
	site := f.write(t, first)
	for _, args := range []string{"init -q", "add .", "-c user.name=test -c user.email=test@example.net -c commit.gpgsign=false commit -qm first"} {
		if out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", site}, strings.Fields(args)...)...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
	more := files{"more-secrets.yaml": f["secrets.yaml"]}.write(t, second) + "/more-secrets.yaml"
	run(t, "plan", site, "--from", "git:HEAD", "--diff", "-f", more, "--set", "proxies.https_proxy=http://u:"+marker.Word+"@proxy.example.net").
		exits(t, 0, "machines will be replaced", "proxies.https_proxy").clean(t)
}

var hash = regexp.MustCompile(`\b[0-9a-f]{10,}\b`)

// A hash lets someone test guesses if it depends on a secret, and on nothing else that is secret.
func TestEveryHashOfASecretIsSalted(t *testing.T) {
	for i, infrastructure := range infrastructures {
		t.Run(infrastructure, func(t *testing.T) {
			t.Parallel()
			everyRoute := alone(t, infrastructure, bootstraps[i])
			if found := unsalted(t, everyRoute, "", ""); found != nil {
				t.Errorf("without a salt, these change with the secrets: %v", found)
			}
			if unsalted(t, everyRoute, first.salt, first.salt) == nil {
				t.Error("the test finds no hash that changes with the secrets")
			}
			if found := unsalted(t, everyRoute, first.salt, "another salt, as long as that"); found != nil {
				t.Errorf("these change with the secrets, and not with the salt: %v", found)
			}
		})
	}
}

// The digest of a saved plan covers the content of Secrets. All else that it covers is in the artifact.
func TestTheDigestOfASavedPlanIsSalted(t *testing.T) {
	t.Parallel()
	for _, salt := range []string{"", first.salt} {
		dir := alone(t, "capm3", "cabpk").write(t, planting{"a", salt})
		site, _, err := render.Load(t.Context(), dir, render.Options{})
		check(t, err)
		units, err := plan.ContentOf(site.Management().Release)
		check(t, err)
		guess := fmt.Appendf(nil, "%x", sha256.Sum256([]byte(plan.Digest(units, nil))))
		if confirmed := bytes.Contains(run(t, "plan", dir, "--from", dir, "--out", "OUT").exits(t, 0).text, guess); confirmed {
			t.Errorf("with the salt %q, the saved plan confirms a guess", salt)
		}
	}
}

func unsalted(t *testing.T, f files, salt, another string) (found []string) {
	hashes := func(p planting) []string {
		site := f.write(t, p)
		return hash.FindAllString(string(run(t, "render", site).exits(t, 0).text)+string(run(t, "plan", site, "--from", site, "--out", "OUT").exits(t, 0).text), -1)
	}
	otherSecrets, otherSalt := hashes(planting{"b", salt}), hashes(planting{"a", another})
	for _, h := range hashes(planting{"a", salt}) {
		if !slices.Contains(otherSecrets, h) && slices.Contains(otherSalt, h) {
			found = append(found, h)
		}
	}
	return found
}

func TestANewSaltReplacesOnlyMachinesWithASecret(t *testing.T) {
	t.Parallel()
	for secrets, verdict := range map[string]string{
		"calico_helm_values: {licence: $TEXT}":                        "this plan shows no replacement",
		"cluster: {additional_files: {/etc/token: {content: $TEXT}}}": "Because secret_salt changed",
	} {
		f := files{"values.yaml": least, "secrets.yaml": secrets + "\nsecret_salt: $SALT"}
		run(t, "plan", f.write(t, first), "--from", f.write(t, planting{first.tag, ""})).exits(t, 0, verdict).clean(t)
	}
}
