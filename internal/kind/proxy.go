package kind

import (
	"errors"
	"os"
	"strings"

	"coppice.dev/coppice/internal/redact"
)

// export puts the proxy in the environment, the only place kind reads it from,
// until restore is called. A site without a proxy leaves the user's own there.
func (p Proxy) export() (restore func() error, err error) {
	var undo []func() error
	if p.HTTP != "" || p.HTTPS != "" {
		for name, value := range map[string]string{"HTTP_PROXY": p.HTTP, "HTTPS_PROXY": p.HTTPS, "NO_PROXY": p.NoProxy} {
			for _, name := range []string{name, strings.ToLower(name)} {
				if previous, set := os.LookupEnv(name); set {
					undo = append(undo, func() error { return os.Setenv(name, previous) })
				} else {
					undo = append(undo, func() error { return os.Unsetenv(name) })
				}
				err = errors.Join(err, os.Setenv(name, value))
			}
		}
	}
	return func() (err error) {
		for _, f := range undo {
			err = errors.Join(err, f())
		}
		return err
	}, err
}

// withoutProxyLogin hides the credentials of any proxy: kind's errors quote its docker
// command, with the node's environment. The result does not wrap the original.
func withoutProxyLogin(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(redact.Redactor{}.Text(redact.Addresses(err.Error())))
}
