package standin

import (
	"bytes"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

const fluxNamespace = "flux-system"

// fluxManifests has the shape of Flux's published gotk-components.yaml, as far
// as patches and health checks can tell.
func fluxManifests(version string, crds []*apiextensionsv1.CustomResourceDefinition) ([]byte, error) {
	var out bytes.Buffer
	add := func(object client.Object, kind schema.GroupVersionKind) error {
		manifest, err := simulator.Manifest(object, kind)
		if err != nil {
			return err
		}
		labels := map[string]string{"app.kubernetes.io/instance": fluxNamespace, "app.kubernetes.io/part-of": "flux"}
		maps.Copy(labels, object.GetLabels())
		manifest.SetLabels(labels)
		document, err := yaml.Marshal(manifest.Object)
		out.WriteString("---\n")
		out.Write(document)
		return err
	}

	if err := add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fluxNamespace}}, corev1.SchemeGroupVersion.WithKind("Namespace")); err != nil {
		return nil, err
	}
	for _, crd := range crds {
		if err := add(crd, apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{
		"source-controller", "kustomize-controller", "helm-controller", "notification-controller",
		"image-reflector-controller", "image-automation-controller", "source-watcher",
	} {
		deployment := pods.Deployment(fluxNamespace, name, "fluxcd/"+name+":"+version)
		deployment.Labels["app.kubernetes.io/component"] = name
		container := &deployment.Spec.Template.Spec.Containers[0]
		container.Args = []string{"--watch-all-namespaces=true", "--log-level=info", "--log-encoding=json", "--enable-leader-election"}
		container.Env = []corev1.EnvVar{{
			Name:      "RUNTIME_NAMESPACE",
			ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}},
		}}
		if err := add(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment")); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}
