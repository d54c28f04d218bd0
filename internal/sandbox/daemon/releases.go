package daemon

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"path/filepath"
	"slices"

	"coppice.dev/coppice/internal/sandbox/gitserver"
	"coppice.dev/coppice/internal/sandbox/programs"
	"coppice.dev/coppice/internal/sandbox/simulator/helm"
	"coppice.dev/coppice/internal/sandbox/standin"
	"coppice.dev/coppice/internal/settings"
)

// account is the one user of the registry and the Git repository.
type account struct{ name, password string }

// serveReleases starts the OCI registry and the Git repository, behind a new password.
func (d *daemon) serveReleases() error {
	user := account{"sandbox", rand.Text()}
	registry, err := d.serve(nil, func(address string) (http.Handler, error) {
		crds := slices.Concat(d.manifests[programs.Source].CRDs, d.manifests[programs.Kustomize].CRDs)
		d.registry = standin.NewRegistry(address, user.name, user.password, append(crds, helm.CRD()), projects())
		guarded := user.guard(d.registry)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if standin.Public(r) {
				d.registry.ServeHTTP(w, r)
			} else {
				guarded.ServeHTTP(w, r)
			}
		}), nil
	})
	if err != nil {
		return err
	}
	git, err := d.serve(nil, func(string) (http.Handler, error) {
		return user.guard(gitserver.New(filepath.Join(d.state, "git"))), nil
	})
	d.releases = settings.Registry{
		Push: registry, PlainHTTP: true, Username: user.name, Password: user.password,
		Git: settings.Git{URL: "http://" + git + gitserver.Path, PlainHTTP: true, Username: user.name, Password: user.password},
	}
	return err
}

func (a account) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name != a.name || subtle.ConstantTimeCompare([]byte(password), []byte(a.password)) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="sandbox"`)
			http.Error(w, "the sandbox needs its own credentials", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
