package guard

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coppice.dev/coppice/internal/release"
)

const diskPolicy = "coppice-guard-disks"

// wipesLonghorn is true of an update that takes the image from a host with Longhorn disks while cleaning is on.
const wipesLonghorn = `oldObject.?status.?provisioning.?state.orValue('') == 'provisioned' &&
oldObject.?spec.?image.?url.hasValue() && object.?spec.?image.?url != oldObject.?spec.?image.?url &&
object.?spec.?automatedCleaningMode.orValue('') != 'disabled' &&
oldObject.metadata.?annotations[?'` + release.LonghornDisksAnnotation + `'].hasValue() &&
!object.metadata.?annotations[?'` + release.WipeAnnotation + `'].hasValue()`

// keepDisks covers the host that got its first machine while no command of coppice's
// ran, and so still has cleaning on. Its machine cannot go until an apply turns that off.
func keepDisks() policy {
	p := newPolicy(diskPolicy, "", rule(admissionv1.Update, "metal3.io", "baremetalhosts"))
	const why = ", since Ironic would wipe its Longhorn disks. Run `coppice apply`, which turns its cleaning off"
	p.Spec.Variables = nil
	p.Spec.Validations = []admissionv1.Validation{{
		Expression: `!(` + wipesLonghorn + `)`, Reason: new(metav1.StatusReasonForbidden), Message: refusal + "deprovision this host" + why,
		MessageExpression: fmt.Sprintf(`%q + oldObject.metadata.name + %q`, refusal+"deprovision the host ", why),
	}}
	return p
}
