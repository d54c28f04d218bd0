package serve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/status"
	"coppice.dev/coppice/internal/osimage/store"
	"coppice.dev/coppice/internal/osimage/usage"
	"coppice.dev/coppice/internal/release"
)

const (
	// resync finds what no watch announces, such as a template made by hand.
	resync = time.Minute
	// pause is between two attempts, and between two readings of a busy fleet.
	pause = 500 * time.Millisecond
)

// follow serves what a management cluster and some releases want, publishes the
// status there and answers requests to prune, until ctx ends.
func (s *Server) follow(ctx context.Context, api client.WithWatch, releases []*release.Release) {
	for _, selection := range [][]client.ListOption{
		{client.MatchingFields{"metadata.name": osimage.InfoConfigMap}},
		{client.MatchingFields{"metadata.name": status.RequestConfigMap}, client.InNamespace(osimage.ServerNamespace)},
	} {
		s.running.Go(func() { s.watch(ctx, api, selection) })
	}
	f := follower{Server: s, api: api, releases: releases}
	for retry := pause; ctx.Err() == nil; {
		next := resync
		if err := f.sync(ctx); err != nil && ctx.Err() == nil {
			s.opts.Log.Warn("cannot follow the cluster, and serving what is there", "error", err)
			next, retry = retry, min(2*retry, resync)
		} else {
			retry = pause
		}
		paused := time.After(pause)
		select {
		case <-s.changed:
		case <-time.After(next):
		case <-ctx.Done():
			return
		}
		<-paused
	}
}

func (s *Server) watch(ctx context.Context, api client.WithWatch, selection []client.ListOption) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		watcher, err := api.Watch(ctx, &corev1.ConfigMapList{}, selection...)
		if err != nil {
			return // Reading the same objects reports it.
		}
		defer watcher.Stop()
		defer context.AfterFunc(ctx, watcher.Stop)()
		for range watcher.ResultChan() {
			s.signal()
		}
	}, 10*pause)
}

type follower struct {
	*Server
	api      client.Client
	releases []*release.Release
	recalled bool
}

func (f *follower) sync(ctx context.Context) error {
	if !f.recalled {
		if err := f.recall(ctx); err != nil {
			return err
		}
	}
	u := usage.Of(f.releases...)
	if err := u.AddCluster(ctx, f.api); err != nil {
		return err
	}
	// One namespace's mistake must not hold up the others' images.
	faults := errors.Join(append(u.Faults, u.AddSecrets(ctx, f.api))...)
	if err := f.want(ctx, u); err != nil {
		return err
	}
	return errors.Join(faults, f.answer(ctx), f.publish(ctx, nil))
}

// recall takes over what an earlier server knew, whose disk may be gone with its node.
func (f *follower) recall(ctx context.Context) error {
	earlier, err := status.Read(ctx, f.api)
	if f.recalled = err == nil; earlier == nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pruned = earlier.Pruned
	for sha256, image := range earlier.Images {
		e := f.entry(sha256)
		e.filename, e.remembered = image.Filename, image.Source
	}
	return nil
}

func (f *follower) publish(ctx context.Context, without []string) error {
	current, err := f.status()
	if err != nil {
		return err
	}
	for _, sha256 := range without {
		delete(current.Images, sha256)
	}
	return status.Publish(ctx, f.api, current)
}

// answer carries out a request to prune. The images leave the status before the
// last look at the cluster: a release that comes later then waits for them.
func (f *follower) answer(ctx context.Context) error {
	request, err := status.ReadRequest(ctx, f.api)
	if request == nil || request.ID == f.pruned.ID {
		return err
	}
	answer := status.Answer{ID: request.ID}
	if err = f.publish(ctx, request.Images); err == nil {
		answer.Removed, err = Prune(ctx, f.opts.Store, request.Images, f.api, f.releases)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pruned = answer
	for _, sha256 := range answer.Removed {
		f.opts.Log.Info("pruned", "sha256", osimage.Short(sha256))
		delete(f.known, sha256)
	}
	f.signal()
	return nil
}

// Prune removes those of the candidates to which nothing refers now. It removes nothing if it cannot tell.
func Prune(ctx context.Context, dir store.Store, candidates []string, api client.Client, releases []*release.Release) (removed []string, err error) {
	u := usage.Of(releases...)
	err = u.AddCluster(ctx, api)
	if err = errors.Join(append(u.Faults, err)...); err != nil {
		return nil, fmt.Errorf("nothing was removed, since any image may be in use: %w", err)
	}
	for _, sha256 := range slices.DeleteFunc(slices.Clone(candidates), u.InUse) {
		if err := dir.Remove(sha256); err == nil {
			removed = append(removed, sha256)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return removed, err
		}
	}
	return removed, nil
}
