package catalog

import (
	"cmp"

	"coppice.dev/coppice/internal/resolve"
)

// replicatedClass returns the storage class whose volumes outlast a node, or "".
func (c *Catalog) replicatedClass() string {
	switch {
	case c.isEnabled("cinder-csi"):
		return cmp.Or(c.Value("openstack", "storageClass", "name").AsText(), "cinder-csi")
	case c.isEnabled("longhorn"):
		return "longhorn"
	}
	return ""
}

func (c *Catalog) replicatedClassHelper(*resolve.Call, []any) (string, error) {
	return c.replicatedClass(), nil
}
