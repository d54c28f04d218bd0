package forecast

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/machines"
	"coppice.dev/coppice/internal/values"
)

// Pivot plans what the management cluster's own release changes of what the bootstrap cluster put there.
func Pivot(ctx context.Context, opts Options) (*plan.Plan, error) {
	c := opts.Site.Management()
	selected, err := opts.Site.Select(opts.Clusters)
	if err != nil {
		return nil, err
	}
	if last := selected[len(selected)-1]; last != c && len(opts.Clusters) > 0 {
		return nil, fmt.Errorf("only the management cluster pivots, and %s is a workload cluster", last.Name)
	}
	bootstrap, err := c.Bootstrap()
	if err != nil {
		return nil, err
	}
	f := &forecast{Options: opts}
	planned, err := f.cluster(ctx, &comparison{forecast: f, cluster: c, old: bootstrap, new: c.Release, pivot: true})
	if err != nil {
		return nil, err
	}
	return f.total([]plan.Cluster{planned}), nil
}

// handedOver returns the units that bootstrap installs on the management cluster, and those that take them over.
func (c *comparison) handedOver() (before, after []plan.Content, err error) {
	installed, err := c.old.Units()
	if err != nil {
		return nil, nil, err
	}
	own, err := c.new.Units()
	for _, u := range installed {
		remote, _, _ := unstructured.NestedFieldNoCopy(u.Kustomization.Object, "spec", "kubeConfig")
		if remote == nil && u.HelmRelease["kubeConfig"] == nil && u.Name != release.ClusterUnit {
			continue
		}
		if next := successor(u, own); next != nil {
			before, after = append(before, asInstalled(u, next.Name)), append(after, asInstalled(next, next.Name))
		}
	}
	return before, after, err
}

// successor returns the unit of the same name, or nil. One that is named for the management cluster is matched by its path.
func successor(u *deployment.Unit, units []*deployment.Unit) *deployment.Unit {
	i := slices.IndexFunc(units, func(next *deployment.Unit) bool { return next.Name == u.Name })
	if i < 0 && u.HelmRelease == nil && strings.HasPrefix(u.Name, "management-cluster-") {
		i = slices.IndexFunc(units, func(next *deployment.Unit) bool { return next.Effect().Path == u.Effect().Path })
	}
	if i < 0 {
		return nil
	}
	return units[i]
}

// asInstalled strips a unit of how it reaches the cluster, and leaves what it puts there.
func asInstalled(u *deployment.Unit, name string) plan.Content {
	effect, secret := u.Effect(), map[string]any{}
	for _, o := range u.Inputs {
		for key := range deployment.Data(o) {
			if value, counts := effect.Variables[key]; counts && o.GetKind() == "Secret" {
				secret[key] = base64.StdEncoding.EncodeToString([]byte(value))
				delete(effect.Variables, key)
			}
		}
	}
	if name == release.ClusterUnit {
		// Its values always differ in the bootstrap machine's address. feedsDiffer judges them.
		clear(secret)
	}
	metadata := map[string]any{"name": name}
	return plan.Content{Name: name, Objects: []*unstructured.Unstructured{
		{Object: map[string]any{"kind": "Kustomization", "metadata": metadata, "spec": codec.FromJSON(codec.ToJSON(effect))}},
		{Object: map[string]any{"kind": "Secret", "metadata": metadata, "data": secret}},
	}}
}

// feedsDiffer has the unit cluster change if its chart gets other values, beyond what every pivot changes.
func (c *comparison) feedsDiffer(before, after []plan.Content) {
	was, unit := plan.FindUnit(before, release.ClusterUnit), plan.FindUnit(after, release.ClusterUnit)
	if was == nil || unit == nil {
		return
	}
	secrets := c.secrets()
	for _, change := range values.Diff(secrets.Mark(machines.Tree(c.oldFeed)), secrets.Mark(machines.Tree(c.newFeed))) {
		if !machines.MovesAtPivot(change.Path) {
			key := "cluster." + change.Path.String()
			was.Objects[0].Object[key], unit.Objects[0].Object[key] = change.Before.Masked(), change.After.Masked()
			if change.After.HasSecret() {
				unit.Objects[0].Object[key] = values.Hidden + ", changed"
			}
		}
	}
}
