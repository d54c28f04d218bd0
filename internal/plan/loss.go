package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

const (
	multusUnit  = "multus"
	multusStays = "Multus is never pruned, since its configuration stays on the nodes"
)

// essential says what a cluster loses with a unit or a chart of that name, or returns "". The
// names are those of coppice's catalog and of Sylva's, since a removed unit can say nothing of itself.
func essential(name string) string {
	switch strings.TrimPrefix(name, "rke2-") {
	case "calico", "calico-crd", "tigera-operator", "cilium", "canal", "flannel", "kube-ovn", "coredns", "kube-vip",
		multusUnit, "whereabouts", "sriov-network-operator", "sriov-network-operator-chart",
		"metallb", "ingress-nginx", "traefik", "openstack-cloud-controller", "openstack-cloud-controller-manager":
		return "the cluster's network relies on it"
	case "local-path-provisioner", "longhorn", "longhorn-crd", "cinder-csi", "openstack-cinder-csi",
		"ceph-csi-cephfs", "ceph-csi-rbd", "rook-ceph", "rook-ceph-cluster", "nfs-ganesha", "csi-driver-nfs", "vsphere-csi-driver":
		return "the cluster's volumes rely on it"
	}
	return ""
}

// PrunedOf judges an object that a unit loses by its kind and the unit's name.
func PrunedOf(unit string, ref Ref) Pruned {
	pruned := Pruned{Ref: ref}
	switch kind := ref.GroupKind(); {
	case kind == crdKind:
		pruned.Loss = "every object of its kind goes"
	case kind == namespaceKind:
		pruned.Loss = "all that is in it goes"
	case kind == claimKind || kind == volumeKind, strings.HasSuffix(kind.Group, "snapshot.storage.k8s.io") && !strings.HasSuffix(kind.Kind, "Class"):
		pruned.Loss = "its data goes"
	case kind.String() == "Node":
		pruned.Loss = "its pods go, and with RKE2 its member of etcd"
	case kind.String() == "CSIDriver.storage.k8s.io":
		pruned.Loss = "the cluster's volumes rely on it"
	case isInstaller(ref) || kind.String() == "DaemonSet.apps":
		pruned.Loss = essential(unit)
	}
	pruned.Grave = pruned.Loss != ""
	return pruned
}

// EssentialUnits returns the network and storage units that Flux prunes, where nothing is known of their objects.
func EssentialUnits(before, after []Content) map[string][]Pruned {
	pruned := map[string][]Pruned{}
	for _, u := range before {
		if essential(u.Name) != "" && FindUnit(after, u.Name) == nil && Prunes(u.Objects[0], nil) {
			pruned[u.Name] = []Pruned{PrunedOf(u.Name, RefOf(u.Objects[0]))}
		}
	}
	return pruned
}

// gravity orders what goes, the gravest first.
func (o Pruned) gravity() int {
	switch kind := o.GroupKind(); {
	case !o.Grave:
		return 0
	case kind == crdKind:
		return 4
	case kind == claimKind || kind == volumeKind:
		return 3
	case kind == namespaceKind:
		return 2
	}
	return 1
}

// definesMachines reports whether an object is a CRD of Cluster API or of a provider. Offline, its objects cannot be listed.
func definesMachines(o *unstructured.Unstructured) bool {
	return RefOf(o).GroupKind() == crdKind && strings.HasSuffix(o.GetName(), "."+clusterv1.GroupVersion.Group) && !strings.Contains(o.GetName(), ".addons.")
}

// ofMachines reports whether deleting an object takes machines along.
func ofMachines(o *unstructured.Unstructured) bool {
	kind := o.GroupVersionKind()
	if kind.Kind == hostKind {
		return release.At(o.Object, "spec", "consumerRef") != nil
	}
	return strings.HasSuffix("."+kind.Group, "."+clusterv1.GroupVersion.Group) &&
		slices.ContainsFunc([]string{"Cluster", "ControlPlane", "Machine", "MachineDeployment", "MachineSet", "MachinePool"}, func(suffix string) bool {
			return strings.HasSuffix(kind.Kind, suffix)
		})
}

// removals blocks what must not be removed.
func (p *planner) removals() {
	p.deferSecrets()
	const keep = "Put it back, or first apply the annotation kustomize.toolkit.fluxcd.io/prune: disabled to it"
	for _, u := range p.out.Units {
		at := p.where("units." + u.Name)
		// One blocker for each object that takes others along is enough.
		blocked := map[Ref]bool{}
		for _, o := range u.Pruned {
			root := cmp.Or(o.With, o.Ref)
			switch {
			case blocked[root]:
			case o.ofMachines:
				blocked[root] = true
				p.block("removes-machines", at, "unit %s would prune %s, and machines or hosts in use would go: %s. %s. Only `coppice delete` removes a cluster", u.Name, root, o.Ref, keep)
			case o.heldBy != "" && !slices.ContainsFunc(u.Pruned, func(other Pruned) bool { return other.With == root && other.ofMachines }):
				blocked[root] = true
				p.block("still-needed", at, "unit %s would prune %s, but %s still has %s, which would go with it. %s", u.Name, root, o.heldBy, o.Ref, keep)
			}
		}
		p.lockedRemovals(u, at)
	}
}

// lockedRemovals blocks what a unit would take from a locked cluster: its own, or another that it reaches into.
func (p *planner) lockedRemovals(u Unit, at values.Position) {
	for _, lock := range p.opts.Locked {
		cluster, pool, _ := strings.Cut(lock, "/")
		namespaces := []string{cluster}
		for _, o := range u.Pruned {
			if o.Group == clusterv1.GroupVersion.Group && o.Kind == clusterv1.ClusterKind && o.Name == cluster {
				namespaces = append(namespaces, o.Namespace)
			}
		}
		i := slices.IndexFunc(u.Pruned, func(o Pruned) bool {
			within := o.Remote == "" && slices.Contains(namespaces, o.Namespace)
			own := cluster == p.out.Name || cluster == p.out.Namespace
			return o.ofMachines && within || o.Grave && pool == "" && (own || within || p.isOn(o.Ref, cluster))
		})
		if i >= 0 {
			p.block("locked", at, "%s is locked, and would lose %s with unit %s: undo the change, or %s", lock, u.Pruned[i].Ref, u.Name, HowToUnlock(lock))
		}
	}
}

// isOn reports whether an object is on a cluster, which is given by its name or its directory's.
func (p *planner) isOn(ref Ref, cluster string) bool {
	if ref.Remote == "" {
		return cluster == p.management.Name || cluster == p.management.Namespace
	}
	namespace, _, _ := strings.Cut(ref.Remote, "/")
	return namespace == cluster && namespace != p.management.Namespace || ref.Remote == Described(namespace, cluster)
}
