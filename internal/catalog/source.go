package catalog

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// Source is an entry of source_templates.
type Source struct {
	Kind string                 `json:"kind" doc:"GitRepository (the default) or OCIRepository."`
	Spec *values.Node           `json:"spec" doc:"The source's spec in Flux."`
	Auth map[string]values.Text `json:"auth" doc:"Its credentials, such as username and password."`
}

// source puts the source that a unit's repo names in its folder. The source's
// name changes with its spec, so that what reads it changes too, and cannot
// pass for ready on the earlier content.
func (c *Catalog) source(u *unit) (kind, name string) {
	path := values.Path{"source_templates", u.Repo}
	n := c.resolver.In(u.scope, path...)
	if n.Absent() {
		if !c.in.Problems.Rejected(n) {
			c.reject(u, values.Suggest(u.Repo, c.resolver.Shallow("source_templates").Keys()), "names no entry of source_templates", "repo")
		}
		return "", ""
	}
	var s Source
	c.decoder().Decode(path, n, &s)
	kind = cmp.Or(s.Kind, sourcev1.GitRepositoryKind)
	address := s.Spec.At("url").AsText()
	if address == "SYLVA_CORE_REPO" {
		c.reject(u, "Set url and ref under "+path.String()+".spec in the HelmRelease's values.", "names a source whose URL only Sylva's scripts fill in", "repo")
	} else if !cluster.IsURL(address, "http", "https", "ssh", "oci") {
		c.in.Problems.Reject(cmp.Or(s.Spec.At("url"), n), "Write an https://, ssh:// or oci:// URL.", "%s.spec.url is missing, or is no URL", path)
	} else if isOCI := strings.HasPrefix(address, "oci://"); isOCI && kind == sourcev1.GitRepositoryKind || !isOCI && kind == sourcev1.OCIRepositoryKind {
		c.in.Problems.Reject(s.Spec.At("url"), "An oci:// URL goes with kind: OCIRepository, and any other with GitRepository.", "%s.spec.url does not suit the source's kind", path)
	}

	var spec any
	switch kind {
	case sourcev1.GitRepositoryKind:
		git := &sourcev1.GitRepositorySpec{SecretRef: c.sourceAuth(u, s, "")}
		c.decodeSpec(path.Child("spec"), c.spec(u, "git_repo_spec_default", s.Spec), git, sourceRules)
		spec = git
	case sourcev1.OCIRepositoryKind:
		host, _, _ := strings.Cut(strings.TrimPrefix(address, "oci://"), "/")
		oci := &sourcev1.OCIRepositorySpec{SecretRef: c.sourceAuth(u, s, host)}
		c.decodeSpec(path.Child("spec"), c.spec(u, "oci_repo_spec_default", s.Spec), oci, sourceRules)
		spec = oci
	default:
		c.in.Problems.Reject(n.At("kind"), "Choose from GitRepository and OCIRepository.", "%s.kind cannot be %s", path, kind)
		return "", ""
	}
	o := c.add(u, sourcev1.GroupVersion.String(), kind, c.in.Namespace, "", spec)
	o.SetName(u.name + "-" + release.Hash(o.Object["spec"]))
	return kind, o.GetName()
}

// sourceAuth puts a source's credentials in a Secret, in Docker's format if it is for a registry.
func (c *Catalog) sourceAuth(u *unit, s Source, registry string) *meta.LocalObjectReference {
	if len(s.Auth) == 0 {
		return nil
	}
	data := texts(s.Auth)
	if registry != "" {
		config, _ := json.Marshal(map[string]any{"auths": map[string]any{registry: data}}) // maps of text always marshal
		data = map[string]string{".dockerconfigjson": string(config)}
	}
	secret := c.salt().Secret(c.in.Namespace, u.name+"-auth", data)
	if registry != "" {
		secret.Object["type"] = "kubernetes.io/dockerconfigjson"
	}
	c.addSecret(u, secret, false)
	return &meta.LocalObjectReference{Name: secret.GetName()}
}
