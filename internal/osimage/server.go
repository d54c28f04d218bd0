package osimage

import (
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
)

// Where the image server runs, and publishes what it serves.
const (
	// ServerNamespace holds the server and its ConfigMaps. It is Ironic's, whose authority signs the server's certificate.
	ServerNamespace = "metal3-system"
	// StatusConfigMap holds the server's status.
	StatusConfigMap = "os-image-server"
	// ServedKey has the served checksums, one a line, for Flux's health checks.
	ServedKey = "served"
)

// Access says how to reach the places that images come from. The proxy is the environment's.
type Access struct {
	// CA holds the PEM certificates of authorities to trust beside the system's.
	CA string
	// Insecure accepts any certificate, and registries without TLS.
	Insecure bool
	// Logins are by a registry's host. Any other registry gets Docker's credentials.
	Logins map[string]authn.AuthConfig
	// LoopbackOnly refuses every other host, even after a redirect, and reads none of Docker's credentials.
	LoopbackOnly bool
	// Patience is how long a source may be silent. It defaults to two minutes.
	Patience time.Duration
}
