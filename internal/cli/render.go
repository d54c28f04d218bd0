package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
	"coppice.dev/coppice/internal/yamltext"
)

type renderOptions struct {
	site                       siteFlags
	context, unit, format, out string
	showSecrets                bool
}

func newRenderCommand(streams Streams) *cobra.Command {
	var opts renderOptions
	cmd := &cobra.Command{
		Use:   "render SITE",
		Short: "Print a cluster's release",
		Long: `Print a cluster's release: its Flux objects and the content of every unit.
It needs no cluster and no network, and the same site gives the same bytes.`,
		Example: `  coppice render site/
  coppice render site/ --unit cluster -o json
  coppice render site/ --context bootstrap --unit flux-system
  coppice render site/ --cluster edge-a --out rendered/
  coppice render site/ --catalog sylva-core/ --unit cluster`,
		Args: oneSite,
		RunE: func(cmd *cobra.Command, args []string) error { return runRender(cmd.Context(), streams, args[0], opts) },
	}
	opts.site.register(cmd)
	opts.site.registerCluster(cmd)
	flags := cmd.Flags()
	flags.StringVar(&opts.context, "context", "", "the `CONTEXT` bootstrap, to print what the temporary cluster gets")
	completeWith(cmd, "context", oneOf(string(release.Bootstrap)))
	flags.StringVar(&opts.unit, "unit", "", "print only this `UNIT`")
	outputFlag(cmd, &opts.format, "yaml or json", "yaml", "json")
	flags.BoolVar(&opts.showSecrets, "show-secrets", false, "print the content of Secrets")
	flags.StringVar(&opts.out, "out", "", "write a file per unit into `DIR`, which must be new or empty")
	return cmd
}

func runRender(ctx context.Context, streams Streams, dir string, opts renderOptions) error {
	files, err := opts.files(ctx, streams, dir)
	if err != nil {
		return err
	}
	if opts.out != "" {
		return opts.write(files)
	}
	var all []*unstructured.Unstructured
	for _, f := range files {
		all = append(all, f.objects...)
	}
	content, err := opts.encode(all)
	if err == nil {
		_, err = streams.Out.Write(content)
	}
	return err
}

type renderedFile struct {
	name    string
	objects []*unstructured.Unstructured
}

func (o renderOptions) files(ctx context.Context, streams Streams, dir string) (files []renderedFile, err error) {
	if o.site.sylva.catalog != "" {
		return o.sylvaFiles(ctx, streams, dir)
	}
	site, err := o.site.load(ctx, streams, dir)
	if err != nil {
		return nil, err
	}
	r, err := o.release(site)
	if err != nil {
		return nil, err
	}
	delivery, err := r.Delivery(site.Origin())
	if err != nil {
		return nil, err
	}
	if o.unit == "" {
		files = append(files, renderedFile{"source", append(slices.Clone(delivery.SourceSecrets), delivery.Source)})
	}
	var names []string
	for _, u := range r.Units {
		if names = append(names, u.Name); o.unit == "" || o.unit == u.Name {
			files = append(files, renderedFile{filepath.Join("units", u.Name), u.Manifest(delivery.Kustomizations[u.Name])})
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the %s release of %s has no unit %s. %s", r.Context, r.Cluster, o.unit, values.Suggest(o.unit, names))
	}
	return files, nil
}

func (o renderOptions) release(site *render.Site) (*release.Release, error) {
	c, err := site.Find(o.site.Cluster)
	if err != nil {
		return nil, err
	}
	switch release.Context(o.context) {
	case "", c.Release.Context:
		return c.Release, nil
	case release.Bootstrap:
		if c.Bootstrap == nil {
			return nil, fmt.Errorf("%s is a workload cluster, and only the management cluster has a bootstrap context", c.Name)
		}
		return c.Bootstrap, nil
	default:
		return nil, checkChoice("--context", o.context, string(release.Bootstrap), string(c.Release.Context))
	}
}

func (o renderOptions) encode(objects []*unstructured.Unstructured) ([]byte, error) {
	items := make([]any, len(objects))
	for i, object := range objects {
		if !o.showSecrets {
			object = release.Masked(object)
		}
		items[i] = object.Object
	}
	var out bytes.Buffer
	if o.format == "json" {
		err := writeJSON(&out, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
		return out.Bytes(), err
	}
	for _, item := range items {
		doc, err := yamltext.Marshal(item)
		if err != nil {
			return nil, err
		}
		out.WriteString("---\n")
		out.Write(doc)
	}
	return out.Bytes(), nil
}

func (o renderOptions) write(files []renderedFile) error {
	// A file left from an earlier run would pass for part of this release.
	if entries, err := os.ReadDir(o.out); len(entries) > 0 {
		return fmt.Errorf("%s is not empty: remove it, or name another directory", o.out)
	} else if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("--out must be a new or empty directory: %w", err)
	}
	mode := os.FileMode(0o644)
	if o.showSecrets {
		mode = 0o600
	}
	if err := os.MkdirAll(filepath.Join(o.out, "units"), 0o755); err != nil {
		return err
	}
	if o.showSecrets {
		if err := os.WriteFile(filepath.Join(o.out, ".gitignore"), []byte("# These files hold secrets.\n*\n"), 0o644); err != nil {
			return err
		}
	}
	for _, f := range files {
		content, err := o.encode(f.objects)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(o.out, f.name+"."+o.format), content, mode); err != nil {
			return err
		}
	}
	return nil
}
