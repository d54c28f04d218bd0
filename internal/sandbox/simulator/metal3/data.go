package metal3

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/infra"
)

// errNoData is all that a machine says while its network settings cannot be written.
const errNoData = simulator.Pending("waiting for its Metal3Data")

// missingCard says which link of a data template gets no MAC address from a host, or returns "".
func missingCard(template, host *unstructured.Unstructured) string {
	cards, _, _ := unstructured.NestedSlice(host.Object, "status", "hardware", "nics")
	for _, kind := range []string{"bonds", "ethernets", "vlans"} {
		links, _, _ := unstructured.NestedSlice(template.Object, "spec", "networkData", "links", kind)
		for _, item := range links {
			link := &unstructured.Unstructured{Object: item.(simulator.Fields)}
			name, annotation := simulator.Text(link, "macAddress", "fromHostInterface"), simulator.Text(link, "macAddress", "fromAnnotation", "annotation")
			if name != "" && !slices.ContainsFunc(cards, func(card any) bool { return card.(simulator.Fields)["name"] == name }) {
				return "the host has no NIC named " + name
			}
			if annotation != "" && host.GetAnnotations()[annotation] == "" {
				return "the host has no MAC address in " + annotation
			}
		}
	}
	return ""
}

// reportData writes why a machine has no network settings in its Metal3Data, and nowhere else, as the real
// provider does. That one gives every machine such an object, and the simulator only one that has failed.
func (p *provider) reportData(ctx context.Context, m infra.Machine, template, failure string) error {
	data := simulator.Object(group().WithKind("Metal3Data"))
	data.SetNamespace(m.GetNamespace())
	data.SetName(m.GetName())
	err := p.client.Get(ctx, client.ObjectKeyFromObject(data), data)
	switch {
	case failure == "" && err == nil:
		return client.IgnoreNotFound(p.client.Delete(ctx, data))
	case failure == "":
		return client.IgnoreNotFound(err)
	case apierrors.IsNotFound(err):
		data.SetOwnerReferences([]metav1.OwnerReference{simulator.Owner(m, m.GroupVersionKind())})
		data.Object["spec"] = simulator.Fields{
			"claim":    simulator.Fields{"namespace": m.GetNamespace(), "name": m.GetName()},
			"template": simulator.Fields{"namespace": m.GetNamespace(), "name": template},
		}
		err = p.client.Create(ctx, data)
	}
	if err != nil {
		return err
	}
	if err := simulator.SetStatus(ctx, p.client, data, simulator.Fields{"ready": false, "errorMessage": failure}); err != nil {
		return err
	}
	return errNoData
}
