package forecast

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
)

const unreadLoss = "what it has installed goes too. That is not read, and may hold data"

// addLosses adds what Flux prunes and needs consent, by building on both sides each unit that changes or goes.
func (c *comparison) addLosses(before *plan.Before) error {
	old, err := c.old.Units()
	if err != nil {
		return err
	}
	var unbuilt []string
	for _, was := range old {
		will, err := c.new.Unit(was.Name)
		if err != nil {
			return err
		}
		// Helm deletes a Kustomization that gets another name.
		if will != nil && plan.RefOf(will.Kustomization) != plan.RefOf(was.Kustomization) {
			will = nil
		}
		// The pools say what becomes of the unit cluster.
		if was.Name == release.ClusterUnit || !mayLose(was, will) {
			continue
		}
		lost, known := c.losses(was, will)
		if !known {
			unbuilt = append(unbuilt, was.Name)
		}
		for _, o := range lost {
			o.Name, o.Namespace = c.secrets().Hide(o.Name), c.secrets().Hide(o.Namespace)
			listed := before.Pruned[was.Name]
			if i := slices.IndexFunc(listed, func(other plan.Pruned) bool { return other.Ref == o.Ref }); i < 0 {
				before.Pruned[was.Name] = append(listed, o)
			} else if !listed[i].Grave {
				listed[i] = o
			}
		}
	}
	if len(unbuilt) > 0 {
		c.unseen("unit-unbuilt", "these units change, and cannot be built from the checkout alone, so what Flux prunes of them is not known: %s", plan.Names(unbuilt))
	}
	return nil
}

// mayLose reports whether Flux may delete something of a unit. will is nil if that goes.
func mayLose(was, will *deployment.Unit) bool {
	if will == nil {
		return plan.Prunes(was.Kustomization, nil)
	}
	shape := func(u *deployment.Unit) string {
		e := u.Effect()
		// A chart's values name none of the unit's own objects.
		delete(e.Variables, deployment.HelmSecretVariable)
		return codec.ToJSON([]any{placement(u), e.Folder, e.Components, e.Patches, e.Variables, e.HelmRelease == nil, release.At(u.Kustomization.Object, "spec", "force"), sourceOf(u)})
	}
	return shape(was) != shape(will)
}

// placement identifies the settings that give all of a unit's objects other names.
func placement(u *deployment.Unit) [4]string {
	text := func(key string) string { return release.Text(u.Kustomization.Object, "spec", key) }
	return [4]string{path.Clean(text("path")), text("targetNamespace"), text("namePrefix"), text("nameSuffix")}
}

// losses returns what a unit loses that needs consent. known is false if there may be more.
func (c *comparison) losses(was, will *deployment.Unit) (lost []plan.Pruned, known bool) {
	had, has := c.old.Content(was), deployment.Content{}
	prunes, renames := true, true
	if will != nil {
		has, prunes = c.new.Content(will), plan.Prunes(was.Kustomization, will.Kustomization)
		renames = placement(was) != placement(will) || had.Foreign && dropsForeign(was, will, had, has)
	}
	if (had.Foreign || had.Failed) && prunes && renames {
		lost = append(lost, plan.Pruned{Ref: plan.RefOf(was.Kustomization), Grave: true, Reinstalled: will != nil, Loss: unreadLoss})
	}
	// A folder that patches a third party's objects never builds here. Only an edit of that folder is worth a limit.
	known = !had.Failed || !prunes || will == nil || had.Foreign && was.Folder.Digest == will.Folder.Digest
	if will != nil && prunes && had.Foreign && sourceOf(was) != sourceOf(will) {
		// Another repository may be a mirror, or hold something else.
		known = false
	}
	for _, o := range had.Objects {
		ref := plan.RefOf(o)
		loss := cmp.Or(plan.PrunedOf(was.Name, ref).Loss, lossWith(o))
		next := slices.IndexFunc(has.Objects, func(other *unstructured.Unstructured) bool { return plan.RefOf(other) == ref })
		switch {
		case plan.Ignored(o):
		case next >= 0 && loss != "" && plan.Recreates(will.Kustomization, o, has.Objects[next]):
			lost = append(lost, plan.Pruned{Ref: ref, Grave: true, Recreated: true, Loss: loss})
		case next >= 0 && o.GetKind() == "HelmRelease":
			lost = append(lost, reinstalledByFolder(was, will, o, has.Objects[next])...)
		case next >= 0 && plan.ShedsClaims(o, has.Objects[next]):
			claims := plan.Ref{Kind: "PersistentVolumeClaim", Namespace: ref.Namespace, Name: "*-" + ref.Name + "-*"}
			lost = append(lost, plan.Pruned{Ref: claims, Grave: true, Loss: "the data of each replica that " + ref.Name + " loses goes, since it has whenScaled: Delete"})
		case next >= 0, loss == "", !prunes, plan.Marked(o, "prune", "disabled"):
		case has.Failed:
			known = false
		default:
			lost = append(lost, plan.Pruned{Ref: ref, Grave: true, Loss: loss})
		}
	}
	return lost, known
}

func sourceOf(u *deployment.Unit) string {
	return release.Text(u.Kustomization.Object, "spec", "sourceRef", "name")
}

// dropsForeign reports whether an edit of a unit drops or renames objects that are not in the checkout.
func dropsForeign(was, will *deployment.Unit, had, has deployment.Content) bool {
	lostURL := slices.ContainsFunc(had.Fetched, func(url string) bool { return !slices.Contains(has.Fetched, url) })
	// A folder that does not build may not have been read to its end.
	return plan.DropsObjects(was.Kustomization, will.Kustomization) || had.Failed == has.Failed && (lostURL || !slices.Equal(had.Naming, has.Naming))
}

// asksForVolumes matches the fields by which an operator's object, or a StatefulSet, asks for volumes.
var asksForVolumes = regexp.MustCompile(`(?i)"(\w*storage|storageClass(Name)?|\w*ClaimTemplates?|persistence|pvc)":`)

// lossWith says what may go with an object whose kind alone does not tell, or returns "".
func lossWith(o *unstructured.Unstructured) string {
	group, spec := o.GroupVersionKind().Group, release.Map(o.Object, "spec")
	isOperators := strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") && !strings.HasSuffix(group, "kyverno.io")
	switch kind := o.GetKind(); {
	case kind == "HelmRelease" && spec["suspend"] != true, kind == "Kustomization" && plan.Prunes(o, nil):
		return unreadLoss
	case kind == "HelmRelease":
	case kind == "StatefulSet" && release.Text(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
		return "its claims go, with their data"
	case isOperators && asksForVolumes.MatchString(codec.ToJSON(spec)):
		return "it asks for storage, which its operator may delete with it"
	}
	return ""
}
