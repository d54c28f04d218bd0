package openstack

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

// cloudName is the cloud of clouds.yaml that is used.
const cloudName = "capo_cloud"

type identity struct {
	Type  string `json:"type"`
	Name  string `json:"name"`
	Cloud string `json:"cloudName"`
}

func secretName(b *cluster.Build) string { return b.Spec.Name + "-cloud-config" }

// addCredentials checks a clouds.yaml and puts it in a Secret.
func addCredentials(b *cluster.Build, at cluster.Place, name string) identity {
	checkCloud(at.At("clouds", cloudName))
	// Every setting is text, though a password may look like a number, but for verify.
	file, _ := at.Node.Convert(func(n *values.Node) any { return n.Text }).(map[string]any)
	clouds, _ := file["clouds"].(map[string]any)
	for key, settings := range clouds {
		if cloud, ok := settings.(map[string]any); ok && cloud["verify"] != nil {
			verify := at.At("clouds", key, "verify")
			if cloud["verify"], ok = values.AsBool(verify.Node.Value); !ok || verify.Node.Text == "" {
				verify.Rejectf("Give it true or false.", "must be true or false")
			}
		}
	}
	text, _ := json.MarshalIndent(file, "", "  ") // maps of text always marshal
	data := map[string]string{"clouds.yaml": string(text) + "\n"}
	if ca := b.Spec.OpenStack.CA.Value; ca != "" {
		data["cacert"] = ca
	}
	return identity{Type: "Secret", Name: b.StableSecret(name, data), Cloud: cloudName}
}

func checkCloud(cloud cluster.Place) {
	const hint = "Set it in secrets.yaml, as in the clouds.yaml that your cloud gives you."
	if cloud.Node.Absent() {
		cloud.Rejectf(hint, "is missing")
		return
	}
	auth := cloud.At("auth")
	has := func(key string) bool { return auth.At(key).Node.AsText() != "" }
	// Each is a key, and those that can stand for it.
	needed := [][]string{
		{"auth_url"}, {"username"}, {"password"}, {"user_domain_name", "user_domain_id"},
		{"project_name", "project_id"}, {"project_domain_name", "project_domain_id", "project_id"},
	}
	if has("application_credential_id") || has("application_credential_secret") {
		needed = [][]string{{"auth_url"}, {"application_credential_id"}, {"application_credential_secret"}}
	}
	for _, keys := range needed {
		found := false
		for _, key := range keys {
			found = found || has(key)
		}
		if !found {
			auth.At(keys[0]).Rejectf(hint, "is missing")
		}
	}
	if url := auth.At("auth_url"); has("auth_url") && !cluster.IsURL(url.Node.Text, "http", "https") {
		url.Rejectf("Write it as https://host:5000/v3.", "is no URL")
	}
	if kind := cloud.At("interface"); !slices.Contains([]string{"", "public", "internal", "admin"}, strings.TrimSuffix(kind.Node.AsText(), "URL")) {
		kind.Warnf("Choose from public, internal and admin.", "is no kind of endpoint, and is taken for public")
	}
	cloud.At("region_name").RejectBlank("Name the region, or remove the line.")
}

// poolIdentity returns a pool's own credentials, or nil if it uses the cluster's.
func poolIdentity(b *cluster.Build, p *cluster.Pool) *identity {
	own, at := p.Spec.OpenStack.Identity, p.Origin("capo", "identity_ref_secret")
	if own.Name == "" && own.Clouds == nil {
		return nil
	}
	name := cmp.Or(own.Name, b.PoolName(p)+"-cloud-config")
	at.At("name").CheckName(own.Name, "Secret")
	if own.Clouds == nil {
		return &identity{Type: "Secret", Name: name, Cloud: cloudName}
	}
	return new(addCredentials(b, at.At("clouds_yaml"), name))
}
