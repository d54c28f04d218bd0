package secrets

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/test/secrets/marker"
)

const least = "cluster: {k8s_version: v1.34.3}\n"

// damaged are secret files that cannot be read, or hold what has no place.
var damaged = []string{
	"$WORD", "$TEXT", "- $WORD", "[$WORD", "a: $WORD: b", "a: '$WORD", `a: "$WORD\q"`, "a: *$WORD", "a: &$WORD", "a: !$WORD x", "a: !!int $WORD", "a: !!binary $WORD!",
	"a: @$WORD", "a: %$WORD", "a: |$WORD", "a: {$WORD}", "a: {{$WORD}}", "a: [$WORD", "a:$WORD", "password=$WORD", "a:\n\t$WORD: 1", "%$WORD\n---", "a: 1\n$WORD", "a: 1\n---\n$WORD",
	"a: $WORD\na: $WORD", "a: {<<: $WORD}", "? [$WORD]\n: 1", "$URL: 1", "a: \xff$WORD", "a: \x01$WORD", "a: ENC[$WORD]\nsops: 1",
	"cluster: $TEXT", "cluster: [$TEXT]", "units: {calico: $TEXT}", "unknown: $TEXT", "proxies: {http_proxy: ab,$WORD}", "proxies: {http_proxy:$WORD}", "proxies:\n  http_proxy:$WORD",
	"proxies: {http_proxy: {$WORD}}", "proxies:\n  http_proxy: {$WORD}", "proxies:\n  http_proxy: [$WORD]", "proxies:\n  http_proxy: $WORD: x", "proxies: {http_proxy: '{{ $WORD }}'}",
	`proxies: {http_proxy: '{{ .$WORD }}'}`, `proxies: {http_proxy: '{{ .Values.$WORD }}'}`, `proxies: {http_proxy: '{{ include "$WORD" . }}'}`, "proxies: {http_proxy: {(raw): [$WORD]}}",
	"registry: {password: $TEXT}", "registry: {push: $URL}", "registry: {push: 'u:$WORD@host'}", "registry: {push: a.example.net/b, password: [$TEXT]}", "registry: {git: {url: $URL}}",
	"registry: {git: {url: 'https://$WORD@git.example.net/a'}}", "registry: {git: {pasword: $TEXT}}", "registry:\n  password: {$WORD}", "registry:\n  password:$WORD",
}

func TestDamagedSecrets(t *testing.T) {
	for name, site := range map[string]func(string) files{
		"secrets.yaml": func(text string) files { return files{"values.yaml": least, "secrets.yaml": text} },
		"coppice.yaml": func(text string) files { return files{"values.yaml": least, "coppice.yaml": text} },
		"an environment": func(text string) files {
			return environment("secretGenerator: [{name: own, files: [values.yaml=private.yaml]}]", files{"private.yaml": text})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, text := range damaged {
				o := run(t, "render", site(text).write(t, first))
				o.line = fmt.Sprintf("%q", text)
				o.exits(t, 1).clean(t)
			}
		})
	}
}

// environment returns one of Sylva's, whose values come from the Secret own.
func environment(kustomization string, more files) files {
	f := files{
		"kustomization.yaml": "generatorOptions: {disableNameSuffixHash: true}\nresources: [release.yaml, secret.yaml]\n" + kustomization,
		"secret.yaml":        "",
		"release.yaml": `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: sylva-units},
spec: {valuesFrom: [{kind: Secret, name: own}], values: {cluster: {k8s_version: v1.34.3}}}}`,
	}
	maps.Copy(f, more)
	return f
}

func TestAnEnvironmentsSecrets(t *testing.T) {
	t.Parallel()
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: own}\n"
	good := environment("", files{"secret.yaml": secret + "stringData:\n  values.yaml: |\n    cluster: {additional_files: {/etc/token: {content: $TEXT}}}"})
	old, site := good.write(t, first), good.write(t, second)
	run(t, "render", site, "--show-secrets").exits(t, 0).shows(t)
	run(t, "render", site).exits(t, 0).clean(t)
	run(t, "explain", site, "cluster").exits(t, 0, "(secret)").clean(t)
	sweepPlans(t, site, "--from", old)

	for i, f := range []files{
		environment("", files{"secret.yaml": secret + "data: {values.yaml: $TEXT}"}),
		environment("", files{"secret.yaml": secret + "stringData: $WORD"}),
		environment("", files{"secret.yaml": secret + "stringData: {a: [$WORD]}"}),
		environment("", files{"secret.yaml": secret + "stringData: {a: *$WORD}"}),
		environment("", files{"secret.yaml": secret + "stringData: {a: !!int $WORD}"}),
		environment("", files{"secret.yaml": secret + "stringData: {a: $WORD, a: $WORD}"}),
		environment("", files{"secret.yaml": "kind: Secret\nstringData: {a: $WORD}"}),
		environment("", files{"secret.yaml": "stringData: {a: $WORD}"}),
		environment("", files{"secret.yaml": "$WORD"}),
		environment("", files{"secret.yaml": secret + "stringData: {a: $WORD}\n---\n" + secret + "stringData: {a: $WORD}"}),
		environment("secretGenerator: [{name: own, literals: [$WORD]}]", nil),
		environment("secretGenerator: [{name: own, literals: [a=$WORD, a=$WORD]}]", nil),
		environment("secretGenerator: [{name: own, literals: a=$WORD}]", nil),
		environment("secretGenerator: [{name: own, behavior: merge, literals: [a=$WORD]}]", nil),
		environment("secretGenerator: [{name: own, envs: [own.env]}]", files{"own.env": "a=\xff$WORD"}),
		environment("secretGenerator: [{name: own, envs: [own.env]}]", files{"own.env": "a b=$WORD"}),
		environment("patches: [{path: patch.yaml}]", files{"patch.yaml": secret + "stringData: {a: $WORD}"}),
		environment("patches: [{path: patch.yaml}]", files{"patch.yaml": "stringData: {a: $WORD}"}),
		environment("patches: [{patch: 'stringData: $WORD'}]", nil),
		environment("patches: [{target: {kind: Secret}, patch: '[{op: test, path: /stringData/a, value: $WORD}]'}]", files{"secret.yaml": secret + "stringData: {a: x$WORD}"}),
	} {
		o := run(t, "lint", f.write(t, first))
		o.line = fmt.Sprintf("environment %d", i)
		o.exits(t, 1).clean(t)
	}
}

func TestTemplatesThatFailOnASecret(t *testing.T) {
	t.Parallel()
	for _, action := range []string{
		"fail $s", "required $s nil", "$s.below", "index $s 999", "index .Values $s", "get .Values $s | required $s", "include $s .", "tpl (print \"{{\" $s) .", "mustFromJson $s",
		"mustRegexMatch (print \"(\" $s) \"\"", "mustToDate \"2006\" $s", "semver $s", "urlParse (print \":\" $s)", "range $s }}{{ end", "eq $s 1", "call $s", "b64dec $s | fail",
		"tuple $s $s | include \"set-only-if\"", "include \"as-bool\" $s", "tuple . $s | include \"unit-enabled\"", "tuple . (print \"{{ .\" $s \"}}\") | include \"interpret\"",
		"tuple . (dict $s $s) | include \"sylva-units.no_proxy\"", "tuple . $s | include \"coppice.proxy-env\"", "tpl (printf \"{{ .Values.%s }}\" $s) .", "tpl (printf \"{{ .%s }}\" $s) .",
		"$s", "sha256sum $s", "len $s",
	} {
		text, err := json.Marshal("{{ $s := .Values._internal.token }}{{ " + action + " }}")
		check(t, err)
		for _, place := range []string{"cluster_domain: %s", "no_proxy_additional: {%s: true}", "units: {own: {enabled: true, labels: %s, depends_on: %[1]s, objects: {a: %[1]s}}}"} {
			o := run(t, "render", files{"values.yaml": least + fmt.Sprintf(place, text), "secrets.yaml": "_internal: {token: $WORD}"}.write(t, first))
			o.line = fmt.Sprintf(place, action)
			o.clean(t)
		}
	}
}

func TestMistakenPasswordsAmongPlainValues(t *testing.T) {
	t.Parallel()
	site := files{"values.yaml": least}.write(t, first)
	for _, address := range []string{
		"u:W@proxy:3128", "http:/u:W@proxy", "http//u:W@proxy", "http://u:a W@proxy", "http://u:a/W@proxy", "http://u:a#W@proxy", "http://u:a%W@proxy", "http://u:a@W@proxy",
		"http://u:W@", "http://:W@proxy", "http://u:W@proxy:port", "ftp://u:W@proxy", "http://u:a,W@proxy", "http://DOMAIN\\u:W@proxy", "http://u@example.net:W@proxy",
	} {
		address = strings.Replace(address, "W@", marker.Word+"@", 1)
		for _, key := range []string{"http_proxy", "htp_proxy"} {
			written := files{"values.yaml": least + "proxies:\n  " + key + ": " + address}.write(t, first)
			for _, args := range [][]string{{"render", written}, {"plan", site, "--from", site, "--diff", "--set", "proxies." + key + "=" + address}} {
				o := run(t, args...)
				o.line = args[0] + " with " + key + ": " + address
				o.clean(t)
			}
		}
	}
	for _, args := range [][]string{{"--set", "http://u:W@proxy"}, {"--sett=a=http://u:W@proxy"}, {"proxies.http_proxy=http://u:W@proxy"}} {
		args[len(args)-1] = strings.Replace(args[len(args)-1], "W@", marker.Word+"@", 1)
		run(t, append([]string{"render", site}, args...)...).exits(t, 1).clean(t)
	}
}

// key is a place in the values, and a way to put something there.
type key struct {
	name string
	put  func(any) any
}

// keysOf lists the keys of a JSON Schema. In a map of any keys it takes those that the values have.
func keysOf(schema tree, values any, at key) []key {
	all := []key{at}
	below := func(name string, schema any) {
		if child, ok := schema.(tree); ok && name != "(raw)" && !strings.HasPrefix(fmt.Sprint(child["description"]), "Sylva has this key") {
			fields, _ := values.(tree)
			all = append(all, keysOf(child, fields[name], key{at.name + "." + name, func(v any) any { return at.put(tree{name: v}) }})...)
		}
	}
	properties, _ := schema["properties"].(tree)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		below(name, properties[name])
	}
	if fields, _ := values.(tree); len(fields) > 0 {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			below(name, schema["additionalProperties"])
		}
	} else {
		below("any", schema["additionalProperties"])
	}
	if items, ok := schema["items"].(tree); ok {
		all = append(all, keysOf(items, nil, key{at.name + "[0]", func(v any) any { return at.put([]any{v}) }})...)
	}
	return all
}

// providerKeys match the keys of each of infrastructures, and of the bootstrap provider that it is tried with.
var providerKeys = []*regexp.Regexp{
	regexp.MustCompile(`capd|kubeadm`),
	regexp.MustCompile(`capm3|metal3|baremetal|network_interfaces|node_class|os_image|rke2`),
	regexp.MustCompile(`capo|openstack|network_interfaces|ck8s`),
}

// TestASecretInEveryKey gives each key in turn a secret, in each shape. Most are refused, and the rest must end in a Secret.
// It takes a sample unless COPPICE_SWEEP is all.
func TestASecretInEveryKey(t *testing.T) {
	var schema tree
	check(t, json.Unmarshal(run(t, "schema").exits(t, 0).text, &schema))
	const read = "{{ .Values._internal.token }}"
	shapes := []any{read, []any{read}, tree{"name": read}, "$URL", "{{ .Values._internal.pin | include \"preserve-type\" }}"}
	step := 73
	if os.Getenv("COPPICE_SWEEP") == "all" {
		step = 1
	}
	for i, infrastructure := range infrastructures {
		t.Run(infrastructure, func(t *testing.T) {
			t.Parallel()
			f := alone(t, infrastructure, bootstraps[i])
			values := parse(t, f["values.yaml"])
			keys := keysOf(schema, values, key{put: func(v any) any { return v }})[1:]
			// The keys of one provider are refused before they are read on another, and the others need one turn.
			keys = slices.DeleteFunc(keys, func(k key) bool {
				return !providerKeys[i].MatchString(k.name) && (i > 0 || providerKeys[1].MatchString(k.name) || providerKeys[2].MatchString(k.name))
			})
			if len(keys) < 100 {
				t.Fatalf("the schema has only %d keys", len(keys))
			}
			refused := 0
			for n := i % step; n < len(keys)*len(shapes); n += step {
				k, shape := keys[n/len(shapes)], shapes[n%len(shapes)]
				f["values.yaml"] = merged(t, values, k.put(shape))
				o := run(t, "render", f.write(t, first))
				o.line = fmt.Sprintf("%s: %v", k.name[1:], shape)
				refused += o.clean(t).status
			}
			t.Logf("%d keys; %d sites were refused", len(keys), refused)
			if refused == 0 {
				t.Error("no site was refused")
			}
		})
	}
}
