package guard

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// How long consent lasts. A command that is still running renews it at half time.
const (
	// forWorker is used at once, since it is given when the worker's turn has come.
	forWorker = time.Hour
	// forControlPlane lets a rollout finish after its apply has stopped.
	forControlPlane = 24 * time.Hour
	// forDeletion lets a deletion go on after its command has stopped.
	forDeletion = 7 * 24 * time.Hour
)

// steered is the value of Cluster API's delete-machine annotation where coppice has set it.
const steered = "coppice"

// Giver gives consent in the name of whoever runs the command.
type Giver struct {
	api client.Client
	by  string
}

// NewGiver returns a Giver. It is not safe for concurrent use.
func NewGiver(api client.Client) *Giver { return &Giver{api: api} }

// who names the cluster's user, which many people may share, and the account that runs the command.
func (g *Giver) who(ctx context.Context) string {
	if g.by != "" {
		return g.by
	}
	// These only help a person find the giver, so none is worth failing for.
	var review authenticationv1.SelfSubjectReview
	_ = watch.RetryAWhile(ctx, nil, func(ctx context.Context) error { return g.api.Create(ctx, &review, client.DryRunAll) })
	local, _ := os.Hostname()
	if account, err := user.Current(); err == nil {
		local = account.Username + "@" + local
	}
	g.by = strings.Join(strings.Fields(fmt.Sprintf("%s (%s)", cmp.Or(review.Status.UserInfo.Username, "unknown"), local)), " ")
	return g.by
}

// Deletion gives consent to delete objects, in their order. What a controller deletes with one of them must be among them.
func (g *Giver) Deletion(ctx context.Context, objects ...client.Object) error {
	for _, o := range objects {
		if err := g.keepUp(ctx, o, Delete, forDeletion, false); err != nil {
			return err
		}
	}
	return nil
}

// DeleteAlone deletes an object that takes nothing with it, and gives consent if the guard asks for it.
func (g *Giver) DeleteAlone(ctx context.Context, o client.Object) error {
	err := g.api.Delete(ctx, o)
	if err == nil || !Refused(err.Error()) {
		return err
	}
	if err := g.give(ctx, o, Delete, forWorker, false); err != nil {
		return err
	}
	return g.api.Delete(ctx, o)
}

// keepUp gives consent, unless the object has it for half of that time.
func (g *Giver) keepUp(ctx context.Context, o client.Object, to Verb, lasts time.Duration, steer bool) error {
	if o.GetDeletionTimestamp() != nil || hasConsent(o, to, time.Now().Add(lasts/2)) && (!steer || isChosen(o)) {
		return nil
	}
	return g.give(ctx, o, to, lasts, steer)
}

// give marks an object. With steer, the same write makes a machine the first that its controller deletes.
func (g *Giver) give(ctx context.Context, o client.Object, to Verb, lasts time.Duration, steer bool) error {
	mark := Mark{UID: o.GetUID(), To: to, Until: time.Now().Add(lasts), By: g.who(ctx)}
	annotations := map[string]*string{release.ConsentAnnotation: new(mark.String())}
	if steer && !isChosen(o) {
		annotations[clusterv1.DeleteMachineAnnotation] = new(steered)
	}
	if err := annotate(ctx, g.api, o, annotations); err != nil {
		return fmt.Errorf("cannot give consent to %s: %w", o.GetName(), err)
	}
	return nil
}

// isChosen reports whether someone has asked for a machine to be deleted before the others.
func isChosen(o client.Object) bool {
	_, chosen := o.GetAnnotations()[clusterv1.DeleteMachineAnnotation]
	return chosen
}

// withdraw takes an object's consent away, if it has any.
func withdraw(ctx context.Context, api client.Writer, o client.Object) error {
	annotations := map[string]*string{}
	if hasMark(o) {
		annotations[release.ConsentAnnotation] = nil
	}
	if o.GetAnnotations()[clusterv1.DeleteMachineAnnotation] == steered {
		annotations[clusterv1.DeleteMachineAnnotation] = nil
	}
	if len(annotations) == 0 {
		return nil
	}
	if err := annotate(ctx, api, o, annotations); err != nil {
		return fmt.Errorf("cannot withdraw the consent of %s: %w", o.GetName(), err)
	}
	return nil
}

// annotate sets annotations, and removes those that are nil. An object that is gone needs neither.
func annotate(ctx context.Context, api client.Writer, o client.Object, annotations map[string]*string) error {
	// The reply is decoded into a copy: the caller goes on judging by what it has read.
	return client.IgnoreNotFound(kube.Patch(ctx, api, o.DeepCopyObject().(client.Object), kube.Fields{"metadata": kube.Fields{"annotations": annotations}}))
}
