package site

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/values"
)

const (
	// maxBuildTime is processor time.
	maxBuildTime = 5 * time.Second
	// maxBuildWait also covers a remote base, and a passphrase that sops asks for.
	maxBuildWait = 2 * time.Minute
)

// build runs kustomize on an environment. It records what goes wrong, and then returns no disk.
func (r *reader) build(file string) ([]built, *recordingFS) {
	if r.overrun {
		return nil, nil
	}
	// A build that is given up may go on for a while, so it has a reader of its own.
	own := &reader{ctx: r.ctx, root: r.root, problems: &values.Problems{}, decrypted: maps.Clone(r.decrypted), trace: r.trace}
	disk := &recordingFS{FileSystem: filesys.MakeFsOnDisk(), reader: own}
	ctx, cancel := context.WithTimeoutCause(r.ctx, maxBuildWait, limit.Errorf("it has waited for %s, most likely for a remote base", maxBuildWait))
	defer cancel()
	defer context.AfterFunc(ctx, func() { disk.stop.Stop(context.Cause(ctx)) })()
	objects, err := limit.Watch(maxBuildTime, &disk.stop, func() ([]built, error) { return kustomize(disk, filepath.Dir(file)) })
	if err := disk.stop.Err(); err != nil {
		r.overrun = true
		r.problems.Errorf(r.position(file), "Look for bases and components that include one another many times over.", "kustomize cannot build it: %v", err)
		return nil, nil
	}
	r.decrypted = own.decrypted
	if r.problems.Add(own.problems.All()...); own.problems.Failed() {
		return nil, nil
	} else if err != nil {
		r.problems.Errorf(r.position(file), "Check that `kustomize build --load-restrictor LoadRestrictionsNone` works on this directory.", "kustomize cannot build it: %s", safeCause(err))
		return nil, nil
	}
	return objects, disk
}

func kustomize(disk filesys.FileSystem, dir string) (objects []built, err error) {
	// kustomize panics on some patches that it cannot apply.
	defer func() {
		if recover() != nil {
			objects, err = nil, errors.New("it crashed, most likely on a malformed patch")
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(disk, dir)
	if err != nil {
		return nil, err
	}
	objects = make([]built, resources.Size())
	for i, resource := range resources.Resources() {
		o := &objects[i]
		o.Kind, o.Metadata.Name = resource.GetKind(), resource.GetName()
		if o.Fields, err = resource.Map(); err != nil {
			return nil, errors.New(o.Kind + " " + o.Metadata.Name + " is malformed")
		}
		if !slices.Contains([]string{"HelmRelease", "ConfigMap", "Secret"}, o.Kind) {
			continue
		}
		content, err := resource.AsYAML()
		if err != nil || yaml.Unmarshal(content, o, useNumber) != nil {
			return nil, errors.New(o.Kind + " " + o.Metadata.Name + " is malformed")
		}
	}
	return objects, nil
}

func useNumber(d *json.Decoder) *json.Decoder {
	d.UseNumber()
	return d
}

var nothingToMerge = regexp.MustCompile(`Name:"([^"]*)", Namespace:"[^"]*"} does not exist; cannot merge or replace`)

// safeCause cuts kustomize's message before the resources that it may dump, Secrets among them.
func safeCause(err error) string {
	if m := nothingToMerge.FindStringSubmatch(err.Error()); m != nil {
		return "a generator merges into or replaces " + m[1] + ", which no base defines"
	}
	text, _, _ := strings.Cut(err.Error(), "\n")
	for _, dump := range []string{"{", "map[", "[]byte", "literal source", "`"} {
		text, _, _ = strings.Cut(text, dump)
	}
	for quote, cause := range map[string]string{"unknown anchor": "an unknown anchor: quote a value that starts with *", "line [": "a line that is not UTF-8"} {
		if before, _, found := strings.Cut(text, quote); found {
			text = before + cause
		}
	}
	return text
}
