package kind

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"coppice.dev/coppice/internal/release"
)

// ironicUnit runs Ironic, whose chart is not rendered here.
const ironicUnit = "metal3"

// HostPorts returns the ports that bare-metal hosts must reach on the bootstrap
// cluster: Ironic's, and those that the release's Deployments open on its node,
// such as the image server's. A release without Ironic has none.
func HostPorts(bootstrap *release.Release) []int32 {
	if _, runs := bootstrap.Unit(ironicUnit); !runs {
		return nil
	}
	// Its files over HTTP and over HTTPS, and its API.
	ports := []int32{6180, 6185, 6385}
	for _, unit := range bootstrap.Units {
		for _, o := range unit.Objects {
			var deployment appsv1.Deployment
			if o.GetKind() != "Deployment" || unit.Spec.KubeConfig != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &deployment) != nil {
				continue
			}
			for _, container := range deployment.Spec.Template.Spec.Containers {
				for _, port := range container.Ports {
					if port.HostPort != 0 {
						ports = append(ports, port.HostPort)
					}
				}
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
