package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"coppice.dev/coppice/internal/values"
)

// ProxyDropIns returns the files that give systemd's services some of a proxy's variables.
// Any account may ask systemd for a service's Environment, so with a secret among them they are in a file that only root reads.
func ProxyDropIns(variables []Variable, services ...string) []File {
	if len(variables) == 0 {
		return nil
	}
	var files []File
	content := "[Service]\n"
	if slices.ContainsFunc(variables, func(v Variable) bool { return v.Secret }) {
		files = EnvironmentFile(StateDir+"/secret-proxy.env", variables)
		content += "EnvironmentFile=" + files[0].Path + "\n"
	} else {
		escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%")
		for _, v := range variables {
			content += `Environment="` + v.Name + "=" + escape.Replace(v.Value) + "\"\n"
		}
	}
	for _, service := range services {
		files = append(files, File{Path: "/etc/systemd/system/" + service + ".service.d/proxy.conf", Content: values.Text{Value: content}})
	}
	return files
}

var registryHost = regexp.MustCompile(`^(_default|[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]+)?)$`)

// MirrorFiles returns a hosts.toml under dir for each registry that has mirrors.
func (b *Build) MirrorFiles(dir string) []File {
	var files []File
	for _, host := range slices.Sorted(maps.Keys(b.Spec.Mirrors.Hosts)) {
		at := b.Root().At("registry_mirrors", "hosts_config", host)
		if _, port, hasPort := strings.Cut(host, ":"); !registryHost.MatchString(host) || hasPort && !isPort(port) {
			at.Rejectf("Use the registry's host name, or _default.", "is no registry")
		}
		var server, hosts string
		var secret bool
		for i, m := range b.Spec.Mirrors.Hosts[host] {
			if m.URL.Value == "" {
				// Sylva's way to switch a mirror off.
				continue
			}
			if !IsURL(m.URL.Value, "http", "https") {
				at.Item(i).At("mirror_url").Rejectf("Write it as https://host/path.", "is no URL")
			}
			if slices.ContainsFunc(b.Spec.Mirrors.Hosts[host][:i], func(other Mirror) bool { return other.URL.Value == m.URL.Value }) {
				at.Item(i).At("mirror_url").Rejectf("Keep one of them.", "is listed twice, so containerd would ignore the whole file")
			}
			settings := at.Item(i).At("registry_settings")
			settings.Node = values.Merge(b.Spec.Mirrors.Defaults, m.Settings)
			table := hostSettings(settings)
			checkMirrorPath(at.Item(i).At("mirror_url"), m.URL.Value, settings.Node.At("override_path"))
			secret = secret || m.URL.Secret || settings.Node.HasSecret()
			hosts += fmt.Sprintf("[host.%s]\n%s", toml(m.URL.Value), table)
			if m.IsDefault && server == "" {
				server = fmt.Sprintf("server = %s\n%s\n", toml(m.URL.Value), table)
			}
		}
		if hosts != "" {
			files = append(files, File{Path: dir + "/" + host + "/hosts.toml", Content: values.Text{Value: server + hosts, Secret: secret}})
		}
	}
	return files
}

// checkMirrorPath warns of a URL at which containerd would not find the registry's API.
// It adds /v2 to a path that does not end so, unless override_path is set.
func checkMirrorPath(at Place, address string, override *values.Node) {
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	overridden := false
	if !override.Absent() {
		overridden, _ = values.AsBool(override.Value)
	}
	parts := strings.Split(strings.Trim(u.Path, "/"), "/")
	switch hasRoot := slices.Contains(parts, "v2"); {
	case !overridden && hasRoot && parts[len(parts)-1] != "v2":
		at.Warnf("Set override_path: true in its registry_settings. Doing so later replaces every machine.",
			"has /v2 inside its path, and containerd adds a second one at the end unless override_path is true")
	case overridden && parts[0] == "":
		at.Warnf("End it with /v2, or set override_path: false in its registry_settings. Doing so later replaces every machine.",
			"has no path, and containerd does not add the /v2 of a registry's API while override_path is true")
	}
}

// hostSettings writes the settings of one host. containerd ignores one that is
// misspelt, and the whole file if one has the wrong type.
func hostSettings(at Place) string {
	if !at.Node.Absent() && at.Node.Kind != values.Map {
		at.Rejectf("Write its keys on the lines below it, indented.", "must be a map")
	}
	var text strings.Builder
	for _, key := range at.Node.Keys() {
		n := at.Node.Fields[key]
		value, ok := n.Convert(func(scalar *values.Node) any { return scalar.Text }), true
		switch key {
		case "override_path", "skip_verify":
			value, ok = values.AsBool(n.Value)
		case "capabilities":
			ok = n.Kind == values.List && !slices.ContainsFunc(n.Items, func(item *values.Node) bool {
				return !slices.Contains([]string{"pull", "resolve", "push", "referrers"}, item.Text)
			})
		case "header":
			ok = n.Kind == values.Map
			for _, header := range n.Fields {
				ok = ok && isTextOrList(header)
			}
		case "dial_timeout":
			timeout, err := time.ParseDuration(n.Text)
			ok = err == nil && timeout >= 0
		case "ca":
			ok = isTextOrList(n)
		case "client":
			// Each item is a file, or a certificate's and its key's.
			ok = n.Kind != values.Map && !slices.ContainsFunc(n.Items, func(item *values.Node) bool { return !isTextOrList(item) })
		default:
			known := []string{"ca", "capabilities", "client", "dial_timeout", "header", "override_path", "skip_verify"}
			at.At(key).Rejectf(values.Suggest(key, known), "is no setting of containerd's hosts.toml")
		}
		if !ok {
			at.At(key).Rejectf("Give it the type that containerd's hosts.toml has for it.", "cannot be %s", n.Describe())
		}
		fmt.Fprintf(&text, "%s = %s\n", key, toml(value))
	}
	return text.String()
}

func isTextOrList(n *values.Node) bool {
	return !n.Absent() && n.Kind != values.Map && !slices.ContainsFunc(n.Items, func(item *values.Node) bool { return item.Absent() || item.Kind != values.Scalar })
}

// toml writes a value inline. JSON's scalars are TOML's too.
func toml(v any) string {
	var parts []string
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			parts = append(parts, toml(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, toml(key)+" = "+toml(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	text, _ := json.Marshal(v) // a scalar from YAML always marshals
	return strings.ReplaceAll(string(text), "\x7f", `\u007f`)
}
