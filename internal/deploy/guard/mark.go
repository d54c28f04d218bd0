package guard

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"coppice.dev/coppice/internal/release"
)

// Verb is what consent is given to.
type Verb string

// Update is only asked of a Canonical control plane.
const (
	Delete Verb = "delete"
	Update Verb = "update"
)

// markPattern is the form of a mark, for the policies and for Go alike.
const markPattern = `^([^ ]+) (delete|update) until ([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z) by (.+)$`

var markForm = regexp.MustCompile(markPattern)

// Mark is consent, as an object carries it. It names the object's UID, so a copy on another object means nothing.
type Mark struct {
	UID   types.UID `json:"-"`
	To    Verb      `json:"to"`
	Until time.Time `json:"until"`
	By    string    `json:"by"`
}

func (m Mark) String() string {
	return fmt.Sprintf("%s %s until %s by %s", m.UID, m.To, m.Until.UTC().Format(time.RFC3339), m.By)
}

// MarkOf returns an object's own mark, whether or not it has run out.
func MarkOf(o metav1.Object) (Mark, bool) {
	parts := markForm.FindStringSubmatch(o.GetAnnotations()[release.ConsentAnnotation])
	if parts == nil {
		return Mark{}, false
	}
	until, err := time.Parse(time.RFC3339, parts[3])
	mark := Mark{UID: types.UID(parts[1]), To: Verb(parts[2]), Until: until, By: parts[4]}
	fromDeployment := slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == "MachineDeployment" && owner.UID == mark.UID
	})
	return mark, err == nil && (mark.UID == o.GetUID() || fromDeployment)
}

func hasMark(o metav1.Object) bool {
	_, marked := MarkOf(o)
	return marked
}

// hasConsent reports whether an object has consent that holds at a time.
func hasConsent(o metav1.Object, to Verb, at time.Time) bool {
	mark, marked := MarkOf(o)
	return marked && mark.To == to && mark.Until.After(at)
}
