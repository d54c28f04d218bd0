package standin

import (
	"bytes"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
	"coppice.dev/coppice/internal/yamltext"
)

const fluxNamespace = "flux-system"

// fluxManifests has the shape of Flux's published gotk-components.yaml, as far
// as patches and health checks can tell.
func fluxManifests(version string, crds []*apiextensionsv1.CustomResourceDefinition) ([]byte, error) {
	objects := []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fluxNamespace}}}
	for _, crd := range crds {
		objects = append(objects, crd.DeepCopy())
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
		objects = append(objects, deployment)
	}
	for _, object := range objects {
		labels := map[string]string{"app.kubernetes.io/instance": fluxNamespace, "app.kubernetes.io/part-of": "flux"}
		maps.Copy(labels, object.GetLabels())
		object.SetLabels(labels)
	}
	return documents(objects)
}

// documents writes objects as one YAML file.
func documents(objects []client.Object) ([]byte, error) {
	scheme, err := simulator.NewScheme()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	for _, object := range objects {
		kind, err := apiutil.GVKForObject(object, scheme)
		if err != nil {
			return nil, err
		}
		manifest, err := simulator.Manifest(object, kind)
		if err != nil {
			return nil, err
		}
		document, err := yamltext.Marshal(manifest.Object)
		if err != nil {
			return nil, err
		}
		out.WriteString("---\n")
		out.Write(document)
	}
	return out.Bytes(), nil
}
