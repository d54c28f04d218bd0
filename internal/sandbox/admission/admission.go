// Package admission bends what a cluster is given into what the sandbox can
// run. Each rule depends on the object alone, so a second apply or a dry run
// gives the same result, and Flux sees no drift.
package admission

import (
	"context"
	"net/http"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Rules holds what the rules need to know of the sandbox.
type Rules struct {
	// IsOwnServer reports whether a URL is that of one of the sandbox's API servers.
	IsOwnServer func(url string) bool
	// GitURL is that of the sandbox's own Git repository.
	GitURL string
	// DeadEnd is the URL that replaces any other server in a kubeconfig.
	DeadEnd string
	// Locate returns the URL of the API server that the objects of a namespace place at url, or "".
	Locate func(namespace, url string) string
	// RealCRD returns the CRD that takes the place of a permissive one, or nil.
	RealCRD func(name string) *apiextensionsv1.CustomResourceDefinition
}

// A review changes an object in place, or refuses it. old is nil on creation.
type review func(object, old *unstructured.Unstructured) error

// A rule reviews one resource, or all of a group if that is "*".
type rule struct {
	group, resource string
	apply           review
}

func (r Rules) all() []rule {
	const sources = "source.toolkit.fluxcd.io"
	return append([]rule{
		{sources, "ocirepositories", markLoopbackSource},
		{sources, "gitrepositories", r.markOwnRepository},
		{sources, "helmrepositories", unmarkSource},
		{sources, "helmcharts", unmarkSource},
		{sources, "buckets", unmarkSource},
		{"kustomize.toolkit.fluxcd.io", "kustomizations", confineKustomization},
		{"", "secrets", r.confineKubeconfigs},
		{"bootstrap.cluster.x-k8s.io", "kubeadmconfigs", restoreKubeadmConfig},
		{apiextensionsv1.GroupName, "customresourcedefinitions", r.useRealCRD},
	}, providerRules()...)
}

// Configuration sends a cluster's writes to the Handler at url. If it does not answer, they fail.
func (r Rules) Configuration(url string, authority []byte) *admissionv1.MutatingWebhookConfiguration {
	webhook := admissionv1.MutatingWebhook{
		Name:                    "admission.sandbox.coppice.dev",
		ClientConfig:            admissionv1.WebhookClientConfig{URL: &url, CABundle: authority},
		FailurePolicy:           new(admissionv1.Fail),
		SideEffects:             new(admissionv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(30)),
		AdmissionReviewVersions: []string{"v1"},
	}
	for _, rule := range r.all() {
		webhook.Rules = append(webhook.Rules, admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{rule.group}, APIVersions: []string{"*"}, Resources: []string{rule.resource}},
		})
	}
	return &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "coppice-sandbox"},
		Webhooks:   []admissionv1.MutatingWebhook{webhook},
	}
}

// Handler serves the rules as a mutating webhook.
func (r Rules) Handler() http.Handler {
	return &admission.Webhook{Handler: admission.HandlerFunc(r.review)}
}

func (r Rules) review(_ context.Context, request admission.Request) admission.Response {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(request.Object.Raw); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	var old *unstructured.Unstructured
	if len(request.OldObject.Raw) > 0 {
		old = &unstructured.Unstructured{}
		if err := old.UnmarshalJSON(request.OldObject.Raw); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
	}
	for _, rule := range r.all() {
		if rule.group == request.Resource.Group && (rule.resource == "*" || rule.resource == request.Resource.Resource) {
			if err := rule.apply(object, old); err != nil {
				return admission.Denied(err.Error())
			}
		}
	}
	bent, err := object.MarshalJSON()
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(request.Object.Raw, bent)
}
