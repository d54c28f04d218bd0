package admission

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// useRealCRD gives a permissive CRD the spec of the real one, if the sandbox has been given it.
func (r Rules) useRealCRD(crd, _ *unstructured.Unstructured) (err error) {
	if given := r.RealCRD(crd.GetName()); given != nil && simulator.Annotated(crd, simulator.PermissiveAnnotation) {
		crd.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&given.Spec)
	}
	return err
}
