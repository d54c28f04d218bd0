// Package guard makes a management cluster refuse to lose a machine without
// consent. The guard is a set of ValidatingAdmissionPolicies, and consent is an
// annotation, so it takes no controller and holds while coppice is not running.
package guard

import (
	"fmt"
	"regexp"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
)

// The names of the policies, each of which has a binding of the same name.
const (
	deletionPolicy = "coppice-guard"
	machinePolicy  = "coppice-guard-machine-parts"
	clusterPolicy  = "coppice-guard-cluster-parts"
	updatePolicy   = "coppice-guard-canonical"
	expiryPolicy   = "coppice-guard-expiry"
)

const (
	controlPlaneGroup   = "controlplane.cluster.x-k8s.io"
	infrastructureGroup = "infrastructure.cluster.x-k8s.io"
	// canonicalKind removes a machine from its cluster before it deletes the
	// Machine. A refusal would come too late, so its updates are guarded instead.
	canonicalKind = "CK8sControlPlane"
	// refusal starts each of the guard's messages.
	refusal = "coppice's guard refuses to "
)

// guardedCRDs matches the name of each CRD whose objects the guard protects.
var guardedCRDs = regexp.MustCompile(`^((clusters|machines|machinesets|machinedeployments|machinepools)[.]cluster[.]x-k8s[.]io` +
	`|[a-z0-9]*controlplanes[.]controlplane[.]cluster[.]x-k8s[.]io` +
	`|[a-z0-9]*(machines|clusters)[.]infrastructure[.]cluster[.]x-k8s[.]io` +
	`|baremetalhosts[.]metal3[.]io)$`)

// CoversCRD reports whether the CRD of that name needs consent to be deleted.
func CoversCRD(name string) bool { return guardedCRDs.MatchString(name) }

// Refused reports whether a message, of an API server or of Flux, holds a refusal by the guard.
func Refused(message string) bool { return strings.Contains(message, "denied request: "+refusal) }

// These are CEL. oldObject is the object that is deleted or updated.
const (
	byController = `request.userInfo.username.startsWith('system:serviceaccount:') || request.userInfo.username == 'system:kube-controller-manager'`

	machineNeedsConsent = `(` + byController + `) && oldObject.?spec.?providerID.orValue('') != '' &&
!oldObject.metadata.?ownerReferences.orValue([]).exists(o, o.kind == '` + canonicalKind + `') &&
!oldObject.?status.?conditions.orValue([]).exists(c, c.type == '` + clusterv1.MachineHealthCheckSucceededCondition + `' &&
  c.status == 'False' && !c.?reason.orValue('').startsWith('` + remediateReason + `'))`

	// A move empties the status, and a set that is scaled to zero keeps the machines that the guard holds.
	hasMachines = `oldObject.?spec.?replicas.orValue(0) > 0 || oldObject.?status.?replicas.orValue(0) > 0`

	// The scale subresource has replicas, and none of the other fields.
	rollsCanonical = `object.?spec.?replicas.orValue(0) < oldObject.?spec.?replicas.orValue(0) ||
object.?spec.?version != oldObject.?spec.?version || object.?spec.?spec != oldObject.?spec.?spec ||
object.?spec.?machineTemplate.?infrastructureTemplate.?name != oldObject.?spec.?machineTemplate.?infrastructureTemplate.?name ||
object.?spec.?machineTemplate.?infrastructureTemplate.?kind != oldObject.?spec.?machineTemplate.?infrastructureTemplate.?kind ||
object.?spec.?rolloutAfter.hasValue() && object.?spec.?rolloutAfter != oldObject.?spec.?rolloutAfter`

	// A plan tries each object out in Flux's name, before anyone could have consented.
	plansTrial = `request.dryRun && request.options.?fieldManager.orValue('') == 'kustomize-controller'`

	// A MachineDeployment copies its annotations over those of its MachineSets.
	marked = `variables.mark.matches('` + markPattern + `') && variables.mark.split(' ')[1] == variables.verb &&
(variables.mark.startsWith(oldObject.metadata.uid + ' ') || request.kind.kind == 'MachineSet' &&
  oldObject.metadata.?ownerReferences.orValue([]).exists(o, variables.mark.startsWith(o.uid + ' ')))`

	target = `(request.operation == 'DELETE' ? request.kind.kind : '` + canonicalKind + `') + '/' +
(oldObject.metadata.?namespace.orValue('') == '' ? '' : oldObject.metadata.namespace + '/') + oldObject.metadata.name`
)

// needsConsent is true of a request that the deletion policy or the update policy refuses without consent.
func needsConsent() string {
	return `request.operation == 'UPDATE' ? !(` + plansTrial + `) && (` + rollsCanonical + `) :
has(oldObject.metadata.deletionTimestamp) ? false :
request.kind.kind == 'Machine' ? ` + machineNeedsConsent + ` :
request.kind.kind in ['MachineDeployment', 'MachineSet', 'MachinePool'] ? ` + hasMachines + ` :
request.kind.kind == 'BareMetalHost' ? oldObject.?spec.?consumerRef.hasValue() :
request.kind.kind == 'CustomResourceDefinition' ? oldObject.metadata.name.matches('` + guardedCRDs.String() + `') :
request.kind.group != '` + controlPlaneGroup + `' || request.kind.kind.endsWith('ControlPlane')`
}

// isInfrastructureOf is true if the object is the infrastructure of params, a Machine or a Cluster that stays.
const isInfrastructureOf = `!has(oldObject.metadata.deletionTimestamp) && !has(params.metadata.deletionTimestamp) &&
params.?spec.?infrastructureRef.?kind.orValue('') == request.kind.kind && params.?spec.?infrastructureRef.?name.orValue('') == oldObject.metadata.name`

// policy is one of the guard's policies, and its binding.
type policy struct {
	admissionv1.ValidatingAdmissionPolicy
	binding admissionv1.ValidatingAdmissionPolicyBinding
}

// policies returns the guard for a cluster that serves a version of Cluster API.
// Every default is spelt out, so that a live policy is either equal or altered.
func policies(version string) []policy {
	deletions := []admissionv1.NamedRuleWithOperations{
		rule(admissionv1.Delete, clusterv1.GroupVersion.Group, "clusters", "machines", "machinesets", "machinedeployments", "machinepools"),
		rule(admissionv1.Delete, controlPlaneGroup, "*"),
		rule(admissionv1.Delete, "metal3.io", "baremetalhosts"),
		rule(admissionv1.Delete, "apiextensions.k8s.io", "customresourcedefinitions"),
	}
	updates := rule(admissionv1.Update, controlPlaneGroup, "ck8scontrolplanes", "ck8scontrolplanes/scale")
	namespaces := rule(admissionv1.Delete, "", "namespaces")
	infrastructure := rule(admissionv1.Delete, infrastructureGroup, "*")
	// An object outside any namespace has no Machine or Cluster to be compared with.
	infrastructure.Scope = new(admissionv1.NamespacedScope)
	core := schema.GroupVersion{Group: clusterv1.GroupVersion.Group, Version: version}

	// A policy sees one object, and its parameters. It is evaluated for each of those in the request's namespace.
	machineParts := newPolicy(machinePolicy, isInfrastructureOf, infrastructure)
	machineParts.compareWith(core.WithKind("Machine"), "", nil)
	clusterParts := newPolicy(clusterPolicy, `request.kind.kind == 'Namespace' ? !has(oldObject.metadata.deletionTimestamp) : `+isInfrastructureOf, namespaces, infrastructure)
	clusterParts.compareWith(core.WithKind(clusterv1.ClusterKind), "", nil)

	// CEL has no clock, but each API server renews a Lease every ten seconds.
	expiry := newPolicy(expiryPolicy, needsConsent(), append(deletions, updates, namespaces, infrastructure)...)
	expiry.compareWith(schema.FromAPIVersionAndKind("coordination.k8s.io/v1", "Lease"), metav1.NamespaceSystem, map[string]string{"apiserver.kubernetes.io/identity": "kube-apiserver"})
	expiry.require(`!variables.marked || !variables.needsConsent || timestamp(variables.until) > timestamp(params.spec.renewTime)`, `', since its consent ended at ' + variables.until`)
	// It judges only what another policy lets through, so its own failure need not stop every deletion.
	expiry.Spec.FailurePolicy = new(admissionv1.Ignore)

	return []policy{expiry, newPolicy(updatePolicy, needsConsent(), updates), machineParts, clusterParts, keepDisks(), newPolicy(deletionPolicy, needsConsent(), deletions...)}
}

func newPolicy(name, needsConsent string, rules ...admissionv1.NamedRuleWithOperations) policy {
	var p policy
	p.ObjectMeta = metav1.ObjectMeta{Name: name, Annotations: map[string]string{formatAnnotation: format}}
	p.Spec = admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{
			ResourceRules: rules, MatchPolicy: new(admissionv1.Equivalent), NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		},
		Variables: []admissionv1.Variable{
			{Name: "verb", Expression: fmt.Sprintf(`request.operation == 'DELETE' ? '%s' : '%s'`, Delete, Update)},
			{Name: "mark", Expression: `string(oldObject.metadata.?annotations[?'` + release.ConsentAnnotation + `'].orValue(''))`},
			{Name: "marked", Expression: marked},
			{Name: "until", Expression: `variables.mark.split(' ')[3]`},
			{Name: "needsConsent", Expression: needsConsent},
			{Name: "target", Expression: target},
		},
	}
	p.require(`variables.marked || !variables.needsConsent`, `' without consent, since machines could go with it'`)
	p.binding.ObjectMeta = *p.ObjectMeta.DeepCopy()
	p.binding.Spec = admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}}
	return p
}

// require sets what a request must meet. why is CEL too, and continues the refusal's sentence.
func (p *policy) require(expression, why string) {
	const advice = ". Change the site and run `coppice apply`, or run `coppice delete`. To consent by hand: coppice guard allow "
	p.Spec.Validations = []admissionv1.Validation{{
		Expression: expression, Reason: new(metav1.StatusReasonForbidden), Message: refusal + "do this without consent: see `coppice guard allow --help`",
		MessageExpression: fmt.Sprintf(`%q + variables.verb + ' ' + variables.target + %s + %q + variables.target + (request.operation == 'UPDATE' ? ' --update' : '')`, refusal, why, advice),
	}}
}

// compareWith gives a policy the objects of a kind as its parameters. Without a namespace, they are those beside the request's object.
func (p *policy) compareWith(kind schema.GroupVersionKind, namespace string, labels map[string]string) {
	p.Spec.ParamKind = &admissionv1.ParamKind{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}
	p.binding.Spec.ParamRef = &admissionv1.ParamRef{
		Namespace: namespace, Selector: &metav1.LabelSelector{MatchLabels: labels}, ParameterNotFoundAction: new(admissionv1.AllowAction),
	}
}

func rule(operation admissionv1.OperationType, group string, resources ...string) admissionv1.NamedRuleWithOperations {
	return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{operation},
		Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: resources, Scope: new(admissionv1.AllScopes)},
	}}
}
