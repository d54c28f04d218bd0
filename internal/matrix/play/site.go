package play

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
)

// sandboxSites has a small site for each infrastructure provider, and the layers that they share.
//
//go:embed sandbox
var sandboxSites embed.FS

// site is the directories that a job is played on, and what all of its steps lay over them.
type site struct {
	management string
	// workload is empty if the job has no workload cluster.
	workload string
	base     map[matrix.Role][]*values.Node
	// stage is where the site of the current step is put together.
	stage string
}

var roles = []matrix.Role{matrix.Management, matrix.Workload}

// siteFor returns the user's directory for a variant: the one named as Sylva names its environments, if there is one.
func siteFor(dir string, v matrix.Variant) string {
	for _, name := range []string{v.Bootstrap + "-" + v.Infra, v.Bootstrap + "-" + v.Infra + "-virt"} {
		if exists(filepath.Join(dir, name)) {
			return filepath.Join(dir, name)
		}
	}
	return dir
}

// openSite finds the job's site, or writes the built-in one into work.
func openSite(ctx context.Context, job *matrix.Job, opts Options, work string) (*site, error) {
	s := &site{management: siteFor(opts.Site, job.Variant), stage: filepath.Join(work, "site"), base: map[matrix.Role][]*values.Node{}}
	v := job.Variant
	common := []*values.Node{facts(map[string]any{
		"infra": v.Infra, "bootstrap": v.Bootstrap, "bootstrap_provider": v.BootstrapProvider(),
		"os": v.OS, "image_os": strings.Replace(v.OS, "suse", "opensuse", 1),
	})}
	if opts.Site == "" {
		s.management = filepath.Join(work, "built-in")
		layers, err := writeBuiltIn(s.management, v.Infra)
		if err != nil {
			return nil, err
		}
		common = append(common, layers...)
	}
	if !exists(filepath.Join(s.management, valuesFile)) && !isEnvironment(s.management) {
		return nil, fmt.Errorf("%s is no site, and holds none named %s-%s", s.management, v.Bootstrap, v.Infra)
	}
	if job.HasWorkload() {
		var err error
		if s.workload, err = findWorkload(s.management, opts.Workload); err != nil {
			return nil, err
		}
	}
	for _, role := range roles {
		s.base[role] = slices.Clone(common)
		for _, layer := range job.Base {
			s.base[role] = append(s.base[role], layer.For(role, true)...)
		}
	}
	return s, s.learn(ctx, v)
}

func writeBuiltIn(dir, infra string) (layers []*values.Node, err error) {
	files, err := fs.Sub(sandboxSites, "sandbox/"+infra)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, files)); err != nil {
		return nil, err
	}
	names := []string{"common.yaml", "images.yaml"}
	if infra == "capd" {
		names = names[:1]
	}
	var problems values.Problems
	for _, name := range names {
		content, err := sandboxSites.ReadFile("sandbox/" + name)
		if err != nil {
			return nil, err
		}
		layers = append(layers, values.Parse(values.Source{Name: "built-in " + name}, content, &problems))
	}
	return layers, problems.Err()
}

// findWorkload takes a directory, the name of one of the site's, or nothing if the site has just one.
func findWorkload(siteDir, given string) (string, error) {
	parent := filepath.Join(siteDir, workloadsDir)
	entries, _ := os.ReadDir(parent) // a site without it has none
	var names []string
	for _, e := range entries {
		if info, err := os.Stat(filepath.Join(parent, e.Name())); err == nil && info.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	switch {
	case slices.Contains(names, given), given == "" && len(names) == 1:
		return filepath.Join(parent, cmp.Or(given, names[0])), nil
	case given != "" && (exists(filepath.Join(given, valuesFile)) || isEnvironment(given)):
		return filepath.Abs(given)
	case given != "":
		return "", fmt.Errorf("--workload %s is neither a workload cluster of %s nor the directory of one", given, siteDir)
	case len(names) == 0:
		return "", fmt.Errorf("the scenario needs a workload cluster, and %s has none. Give --workload DIR, or play its -no-wkld form", siteDir)
	}
	return "", fmt.Errorf("the scenario takes one workload cluster, and %s has %s. Choose with --workload NAME", siteDir, strings.Join(names, ", "))
}

// facts puts what layers may read of the job under _internal.ci.
func facts(known map[string]any) *values.Node {
	return values.From(map[string]any{"_internal": map[string]any{"ci": known}}, values.Position{Source: &values.Source{Name: "the variant"}}, false)
}

// learn checks that the site is the variant's, and tells each cluster the
// Kubernetes version that it has before any step changes that.
func (s *site) learn(ctx context.Context, v matrix.Variant) error {
	staged, err := s.load(ctx, nil)
	if err != nil {
		return err
	}
	for i, c := range staged.Clusters {
		if got := c.Providers; got.Infrastructure != v.Infra || got.Bootstrap != v.BootstrapProvider() {
			return fmt.Errorf("the variant asks for %s and %s, and the cluster %s of %s has %s and %s. Give a site that has them, or a directory with one named %s-%s",
				v.Infra, v.BootstrapProvider(), c.Name, s.management, got.Infrastructure, got.Bootstrap, v.Bootstrap, v.Infra)
		}
		parsed, err := version.ParseSemantic(c.KubernetesVersion)
		if err != nil {
			return fmt.Errorf("the Kubernetes version of %s: %w", c.Name, err)
		}
		suffix := strings.TrimSuffix("+"+parsed.BuildMetadata(), "+")
		s.base[roles[i]] = append(s.base[roles[i]], facts(map[string]any{
			"kubernetes": map[string]any{"minor": int(parsed.Minor()), "patch": int(parsed.Patch()), "suffix": suffix},
		}))
	}
	return nil
}

// staged is the site of one step.
type staged struct {
	*render.Site
	dir      string
	warnings []*values.Problem
}

// load stages the site with a step's layers, and renders it.
func (s *site) load(ctx context.Context, layers map[matrix.Role][]*values.Node) (*staged, error) {
	with := func(role matrix.Role) []*values.Node { return slices.Concat(s.base[role], layers[role]) }
	if err := s.write(with(matrix.Management), with(matrix.Workload)); err != nil {
		return nil, fmt.Errorf("cannot put the site together in %s: %w", s.stage, err)
	}
	rendered, warnings, err := render.Load(ctx, s.stage, render.Options{})
	if err != nil {
		return nil, fmt.Errorf("the site has mistakes with the variant's layers, as put together in %s:\n%w", s.stage, err)
	}
	return &staged{Site: rendered, dir: s.stage, warnings: warnings}, nil
}

func (s *staged) cluster(role matrix.Role) *render.Cluster {
	return s.Clusters[slices.Index(roles, role)]
}

// only returns the site without its workload cluster, unless that is wanted.
func (s *staged) only(workload bool) *render.Site {
	if workload {
		return s.Site
	}
	return &render.Site{Settings: s.Settings, Clusters: s.Clusters[:1]}
}
