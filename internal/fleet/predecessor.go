package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/pivot"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/rollout"
)

// Predecessor says where to look for a management cluster that the site has already.
type Predecessor struct {
	// Address returns the URL at which its API would answer, or "".
	Address  func(context.Context) string
	Registry func(context.Context) (*registry.Registry, error)
	// Gone is the user's word that it is gone for good, and Replace that it may go even if it answers.
	Gone, Replace bool
}

// BootstrapSafeguards keep a bootstrap from making a site's management cluster twice, and from continuing with other files.
func BootstrapSafeguards(site *render.Site, old Predecessor) deploy.Safeguards {
	return deploy.Safeguards{
		Vacant: func(ctx context.Context, resumed bool) error {
			return old.check(ctx, site.Management().Release, resumed)
		},
		SameSite: func(ctx context.Context, holder client.Client) error { return checkRerun(ctx, holder, site) },
	}
}

func (p Predecessor) check(ctx context.Context, r *release.Release, resumed bool) error {
	const useIt = "No server was touched. To change that cluster, get its kubeconfig and use `coppice apply`."
	if address := p.Address(ctx); !p.Replace && address != "" && answers(ctx, address) {
		return fmt.Errorf("%s exists already: an API server answers at its address, %s\n%s To destroy it and start again, give --rebuild and --allow-replace", r.Cluster, address, useIt)
	}
	if p.Gone || resumed {
		return context.Cause(ctx)
	}
	reg, err := p.Registry(ctx)
	if err != nil {
		return err
	}
	place, err := reg.Holds(ctx, r)
	if err != nil {
		// If a push would fail too, that error has the better advice.
		return cmp.Or(reg.Accepts(ctx, r), fmt.Errorf("cannot tell whether %s exists already: %w\nIf you know that it does not, give --rebuild", r.Cluster, err))
	}
	if place != "" {
		return fmt.Errorf("%s was bootstrapped before: %s has a release of it\n%s If it is gone for good, give --rebuild. If it is another site's, give this one another cluster.name", r.Cluster, place, useIt)
	}
	return nil
}

// answers reports whether a TLS server is at a URL. It is sent no credentials.
func answers(ctx context.Context, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/livez", nil)
	if err != nil {
		return false
	}
	reply, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		reply.Body.Close()
	}
	// A cluster has an authority of its own, so its certificate is all the answer that there is.
	_, shown := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || shown
}

// APIAddress returns the URL of a cluster's API, or "" if its provider only chooses one later.
func APIAddress(r *release.Release) string {
	_, provider := clusterObjects(r)
	host := release.Text(provider.Object, "spec", "controlPlaneEndpoint", "host")
	if host == "" {
		return ""
	}
	return "https://" + net.JoinHostPort(host, fmt.Sprint(rollout.Field(provider, "spec.controlPlaneEndpoint.port")))
}

// checkRerun returns an error unless a cluster that an earlier bootstrap made was made from this site, with all its files.
func checkRerun(ctx context.Context, holder client.Client, site *render.Site) error {
	record, err := pivot.ReadRecord(ctx, holder)
	if err != nil {
		return err
	}
	// Until then the bootstrap cluster's claim names the site, and the gate judges its edits.
	if record != nil && record.Phase == pivot.Finished {
		if err := CheckSite(ctx, holder, site); err != nil {
			return err
		}
	}
	history, err := live.History(ctx, holder, site.Management().Namespace)
	if err != nil {
		return err
	}
	var missing []error
	for _, b := range missingSecrets(site.Management(), history) {
		missing = append(missing, errors.New(b.Message))
	}
	return errors.Join(missing...)
}
