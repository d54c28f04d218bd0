package cluster

import (
	"cmp"
	"encoding/json"
	"strings"
)

// secretLimit is the most that the Secret with a machine's user data can hold.
const secretLimit = 1 << 20

// blockIndent is how far each provider indents the lines of a file in cloud-init's YAML.
const blockIndent = 6

// count adds a file that Files has prepared to the size of the node's user data.
func (n *Node) count(content string, inSecret bool) {
	n.uncounted += blockIndent * strings.Count(content, "\n")
	if inSecret {
		n.uncounted += len(content)
	}
}

// CheckSize refuses a pool whose user data would be too large for its machines. That would only show
// once a rollout had begun. config is the bootstrap provider's spec, and the numbers are about how many
// bytes of keys, scripts and settings the provider adds to it.
func (b *Build) CheckSize(p *Pool, config any, workerAdds, controlPlaneAdds int) {
	added := workerAdds
	if p.IsControlPlane() {
		added = controlPlaneAdds
	}
	text, _ := json.Marshal(config) // Fields reports a spec that does not marshal
	size, limit := len(text)+p.Node.uncounted+added, cmp.Or(p.Node.MaxUserData, secretLimit)
	if size > limit {
		p.Place.Rejectf("Put large files and certificate bundles in the OS image, or compress them and set encoding to gzip+base64.",
			"gives its machines about %d KiB of user data, and %s takes %d", size>>10+1, b.Spec.Providers.Infrastructure, (limit+512)>>10)
	}
}
