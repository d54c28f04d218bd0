package deploy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/pivot"
	"coppice.dev/coppice/internal/watch"
)

// The claim is a Secret on the bootstrap cluster. It says which site the
// cluster serves, and keeps the new cluster's kubeconfig: the pivot takes
// Cluster API's copy away, and a rerun may not have the file.
const (
	claimName   = "coppice-bootstrap"
	claimFormat = "1"
)

// Safeguards keep a bootstrap away from a cluster that is not its own to make. Each may be nil.
type Safeguards struct {
	// Vacant refuses a site whose management cluster exists. It is called while this
	// bootstrap has made no machine. resumed is set if it may have pushed a release.
	Vacant func(ctx context.Context, resumed bool) error
	// SameSite refuses a cluster that an earlier run made from another site, or from files that this one lacks.
	SameSite func(ctx context.Context, holder client.Client) error
}

func (b *bootstrap) checkVacant(ctx context.Context) error {
	if b.Vacant == nil {
		return nil
	}
	var cluster *watch.Cluster
	if b.source != nil {
		if err := b.retry(ctx, func(ctx context.Context) (err error) {
			cluster, err = watch.ReadCluster(ctx, b.source, clusterKey(b.Bootstrap))
			return err
		}); err != nil || cluster != nil {
			return err
		}
	}
	return b.Vacant(ctx, b.source != nil)
}

func (b *bootstrap) checkSameSite(ctx context.Context, holder client.Client) error {
	if b.SameSite == nil {
		return nil
	}
	return b.retry(ctx, func(ctx context.Context) error { return b.SameSite(ctx, holder) })
}

// observe finds out what earlier runs have done.
func (b *bootstrap) observe(ctx context.Context) error {
	saved, err := os.ReadFile(b.KubeconfigPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	config, err := b.Host.FindBootstrap(ctx)
	switch {
	case err != nil:
		return err
	case config != nil:
		return b.observeSource(ctx, config, saved)
	case len(saved) > 0:
		return b.observeTarget(ctx, saved)
	}
	if err := checkWritable(b.KubeconfigPath); err != nil {
		return err
	}
	return b.checkVacant(ctx)
}

func (b *bootstrap) observeSource(ctx context.Context, config *rest.Config, saved []byte) error {
	if err := b.claimSource(ctx, config); err != nil {
		return err
	}
	var claim *corev1.Secret
	if err := b.retry(ctx, func(ctx context.Context) (err error) {
		if claim, err = b.readClaim(ctx); err == nil {
			b.pivoting, err = pivot.Started(ctx, b.source)
		}
		return err
	}); err != nil {
		return err
	}
	kept := claim.Data["kubeconfig"]
	if len(saved) > 0 && !sameCluster(saved, kept) {
		return fmt.Errorf("%s is not the kubeconfig of the cluster being bootstrapped: move it away, or choose another file with --kubeconfig", b.KubeconfigPath)
	}
	if err := b.checkSameSite(ctx, b.source); err != nil {
		return err
	}
	if !b.pivoting {
		return b.checkVacant(ctx)
	}
	// The published port of a container can change, so the route is found again.
	_, kubeconfig, err := reach(ctx, b.Progress, func(ctx context.Context) ([]byte, error) { return b.Host.Route(ctx, b.Management.Cluster, kept) })
	if err != nil {
		return fmt.Errorf("cannot reach the management cluster: %w\n%s", err, b.advice())
	}
	if err := b.adoptTarget(kubeconfig); err != nil {
		return err
	}
	return b.retry(ctx, func(ctx context.Context) (err error) {
		b.record, err = pivot.ReadRecord(ctx, b.target)
		return err
	})
}

// observeTarget deals with a saved kubeconfig and no bootstrap cluster. Starting
// afresh then could give the site a second management cluster.
func (b *bootstrap) observeTarget(ctx context.Context, saved []byte) error {
	refuse := func(err error) error {
		return fmt.Errorf("%s exists, so this site may have a management cluster already, but %w\nIf that cluster is gone for good, delete the file and run the same command with --rebuild", b.KubeconfigPath, err)
	}
	if err := b.connectTarget(saved); err != nil {
		return refuse(fmt.Errorf("it is %w", err))
	}
	var err error
	if b.record, err = pivot.ReadRecord(ctx, b.target); err != nil {
		return refuse(fmt.Errorf("it cannot be reached: %w", err))
	}
	key := clusterKey(b.Management)
	if b.record == nil || b.record.Phase == pivot.Finished {
		cluster, err := watch.ReadCluster(ctx, b.target, key)
		if err != nil {
			return err
		}
		if owned, err := ownsItself(ctx, b.target, cluster); err != nil {
			return err
		} else if !owned {
			return refuse(fmt.Errorf("that cluster does not own Cluster %s, and there is no bootstrap cluster", key))
		}
		return cmp.Or(b.checkSameSite(ctx, b.target), ErrBootstrapped)
	}
	if b.record.Cluster != key.Name || b.record.Namespace != key.Namespace {
		return refuse(fmt.Errorf("that cluster is %s/%s", b.record.Namespace, b.record.Cluster))
	}
	b.pivoting = true
	return b.checkSameSite(ctx, b.target)
}

// claimSource connects to the bootstrap cluster, and makes it this site's unless it is another's.
func (b *bootstrap) claimSource(ctx context.Context, config *rest.Config) (err error) {
	if b.source, err = kube.Connect(config); err != nil {
		return err
	}
	b.sourceConfig = config
	if err := b.claim(ctx); err != nil {
		return err
	}
	return b.holdSource(ctx)
}

func (b *bootstrap) claim(ctx context.Context) error {
	cluster := clusterKey(b.Management).String()
	return b.retry(ctx, func(ctx context.Context) error {
		claim, err := b.readClaim(ctx)
		if apierrors.IsNotFound(err) {
			return b.source.Create(ctx, &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: claimName},
				Data:       map[string][]byte{"format": []byte(claimFormat), "site": []byte(b.Site), "cluster": []byte(cluster)},
			})
		}
		switch {
		case err != nil:
			return err
		case string(claim.Data["format"]) != claimFormat:
			return fmt.Errorf("the bootstrap cluster's claim has format %.20s, and this coppice knows %s: finish with the version that made it", claim.Data["format"], claimFormat)
		case string(claim.Data["site"]) != b.Site || string(claim.Data["cluster"]) != cluster:
			return fmt.Errorf("the bootstrap cluster belongs to another site: %s, for Cluster %s\nFinish that bootstrap first, or set another kind.name in coppice.yaml",
				claim.Data["site"], claim.Data["cluster"])
		}
		return nil
	})
}

func (b *bootstrap) readClaim(ctx context.Context) (*corev1.Secret, error) {
	var claim corev1.Secret
	if err := b.source.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: claimName}, &claim); err != nil {
		return nil, fmt.Errorf("cannot read which site the bootstrap cluster serves: %w", err)
	}
	return &claim, nil
}

// keepKubeconfig copies Cluster API's kubeconfig of the new cluster into the claim.
func (b *bootstrap) keepKubeconfig(ctx context.Context) error {
	claim, err := b.readClaim(ctx)
	if err != nil {
		return err
	}
	if claim.Data["kubeconfig"], err = clusterKubeconfig(ctx, b.source, b.Bootstrap); err != nil {
		return err
	}
	return b.source.Update(ctx, claim)
}

// adoptTarget saves the management cluster's kubeconfig, and connects with it.
func (b *bootstrap) adoptTarget(kubeconfig []byte) error {
	if err := writePrivate(b.KubeconfigPath, kubeconfig); err != nil {
		return fmt.Errorf("cannot save the kubeconfig: %w", err)
	}
	return b.connectTarget(kubeconfig)
}

func (b *bootstrap) connectTarget(kubeconfig []byte) (err error) {
	if b.targetConfig, err = restConfig(kubeconfig); err == nil {
		b.target, err = kube.Connect(b.targetConfig)
	}
	return err
}

// sameCluster compares kubeconfigs by their authority, since addresses and client certificates change.
func sameCluster(a, b []byte) bool {
	first, errFirst := restConfig(a)
	second, errSecond := restConfig(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first.CAData, second.CAData)
}

// checkWritable finds a wrong path before any machine is made.
func checkWritable(path string) error {
	probe, err := os.CreateTemp(filepath.Dir(path), ".kubeconfig-")
	if err != nil {
		return fmt.Errorf("cannot save a kubeconfig as %s: %w", path, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// writePrivate replaces a file at once with one that only its owner can read.
func writePrivate(path string, content []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".kubeconfig-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
