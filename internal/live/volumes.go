package live

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/watch"
)

const longhornDriver = "driver.longhorn.io"

// nodeVolumes returns the volumes whose data is on the disks of a cluster's nodes.
func nodeVolumes(ctx context.Context, api client.Reader) ([]plan.NodeVolume, error) {
	var list corev1.PersistentVolumeList
	if err := api.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("cannot list PersistentVolume objects: %w", err)
	}
	nodes, err := listMetadata(ctx, api, "Node")
	if err != nil {
		return nil, err
	}
	replicas, err := longhornReplicas(ctx, api)
	if err != nil {
		return nil, err
	}
	var volumes []plan.NodeVolume
	unclaimed := maps.Clone(replicas)
	for _, pv := range list.Items {
		v := plan.NodeVolume{Name: pv.Name}
		if size, has := pv.Spec.Capacity[corev1.ResourceStorage]; has {
			v.Size = size.String()
		}
		if claim := pv.Spec.ClaimRef; claim != nil {
			v.Claim = claim.Namespace + "/" + claim.Name
		}
		if csi := pv.Spec.CSI; csi != nil && csi.Driver == longhornDriver {
			v.Replicas = replicas[csi.VolumeHandle]
			delete(unclaimed, csi.VolumeHandle)
		} else {
			v.Nodes = holders(pv.Spec, nodes)
		}
		if len(v.Nodes)+len(v.Replicas) > 0 {
			volumes = append(volumes, v)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unclaimed)) {
		volumes = append(volumes, plan.NodeVolume{Name: name, Replicas: unclaimed[name]})
	}
	return volumes, nil
}

// longhornReplicas returns the healthy replicas of each of Longhorn's volumes.
func longhornReplicas(ctx context.Context, api client.Reader) (map[string][]plan.Replica, error) {
	objects, err := kube.FindAll(ctx, api, schema.GroupVersionKind{Group: "longhorn.io", Version: "v1beta2", Kind: "Replica"})
	replicas := map[string][]plan.Replica{}
	for _, o := range objects {
		if watch.Text(o, "spec", "healthyAt") != "" && watch.Text(o, "spec", "failedAt") == "" && o.GetDeletionTimestamp() == nil {
			volume := watch.Text(o, "spec", "volumeName")
			replicas[volume] = append(replicas[volume], plan.Replica{Node: watch.Text(o, "spec", "nodeID"), DiskPath: watch.Text(o, "spec", "diskPath")})
		}
	}
	return replicas, err
}

// holders names the nodes on one of which a volume's data is. A volume on the network has none, even if it is tied to a zone.
func holders(spec corev1.PersistentVolumeSpec, nodes []metav1.PartialObjectMetadata) (names []string) {
	onNode := spec.Local != nil || spec.HostPath != nil
	for _, node := range nodes {
		holds := onNode
		if affinity := spec.NodeAffinity; affinity != nil && affinity.Required != nil {
			holds = slices.ContainsFunc(affinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
				return selectsNode(term, node.ObjectMeta) && (onNode || namesNode(term, node.ObjectMeta))
			})
		}
		if holds {
			names = append(names, node.Name)
		}
	}
	return names
}

// namesNode reports whether a term asks for a node by its name. Drivers of local disks, such as TopoLVM, have a label of their own for it.
func namesNode(term corev1.NodeSelectorTerm, node metav1.ObjectMeta) bool {
	return slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && (r.Key == corev1.LabelHostname || slices.Contains(r.Values, node.Name))
	})
}

var nodeOperators = map[corev1.NodeSelectorOperator]selection.Operator{
	corev1.NodeSelectorOpExists: selection.Exists, corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	corev1.NodeSelectorOpGt: selection.GreaterThan, corev1.NodeSelectorOpLt: selection.LessThan,
}

func selectsNode(term corev1.NodeSelectorTerm, node metav1.ObjectMeta) bool {
	all := func(requirements []corev1.NodeSelectorRequirement, have labels.Set) bool {
		return !slices.ContainsFunc(requirements, func(r corev1.NodeSelectorRequirement) bool { return !meets(r, have) })
	}
	return len(term.MatchExpressions)+len(term.MatchFields) > 0 &&
		all(term.MatchExpressions, node.Labels) && all(term.MatchFields, labels.Set{metav1.ObjectNameField: node.Name})
}

func meets(r corev1.NodeSelectorRequirement, have labels.Set) bool {
	// A Node's name may be too long for the value of a label, so these two are not left to the library.
	if r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpNotIn {
		return (have.Has(r.Key) && slices.Contains(r.Values, have[r.Key])) == (r.Operator == corev1.NodeSelectorOpIn)
	}
	requirement, err := labels.NewRequirement(r.Key, nodeOperators[r.Operator], r.Values)
	return err == nil && requirement.Matches(have)
}
