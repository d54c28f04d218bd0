package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// noteFileSecrets tells of an edit of a Secret that a file on the machines comes from. Cluster API reads it once, for a new machine.
func (p *planner) noteFileSecrets() {
	for _, u := range p.out.Units {
		for _, secret := range u.Objects {
			if secret.Kind != "Secret" || secret.Action != Update || secret.Namespace != p.after.Namespace {
				continue
			}
			reads := func(o *unstructured.Unstructured) bool { return readsSecret(o.Object, secret.Name) }
			for _, pool := range p.new {
				out := p.out.pool(pool.Name)
				if out.Size > out.Replace+out.Create && (reads(pool.Owner) || slices.ContainsFunc(pool.Templates, reads)) {
					p.note("the machines of pool %s keep the file that they got from the Secret %s, and only new ones get its new content. "+
						"To replace them, give the Secret another name", pool.Name, secret.Name)
				}
			}
		}
	}
}

func readsSecret(v any, name string) bool {
	switch v := v.(type) {
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return readsSecret(item, name) })
	case map[string]any:
		for _, field := range v {
			if readsSecret(field, name) {
				return true
			}
		}
		return release.Text(v, "contentFrom", "secret", "name") == name
	}
	return false
}
