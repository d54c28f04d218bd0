package status

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/osimage"
)

const (
	// RequestConfigMap holds a Request while `images prune` waits.
	RequestConfigMap = "os-image-server-prune"
	requestKey       = "request.json"
)

// Request asks the server to remove some images, if nothing refers to them by then.
type Request struct {
	Format int      `json:"format"`
	ID     string   `json:"id"`
	Images []string `json:"images"`
}

// Answer is what the server made of a Request.
type Answer struct {
	ID      string   `json:"id"`
	Removed []string `json:"removed,omitempty"`
	Error   string   `json:"error,omitempty"`
}

// ReadRequest returns the request that is waiting, or nil.
func ReadRequest(ctx context.Context, api client.Reader) (*Request, error) {
	return read[Request](ctx, api, RequestConfigMap, requestKey)
}

// Prune asks the cluster's server to remove images, and returns those that it did.
func Prune(ctx context.Context, api client.Client, images []string) (removed []string, err error) {
	request := Request{Format: Format, ID: rand.Text(), Images: images}
	if err := write(ctx, api, RequestConfigMap, map[string]string{requestKey: encode(request)}); err != nil {
		return nil, err
	}
	defer func() {
		stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: osimage.ServerNamespace, Name: RequestConfigMap}}
		err = errors.Join(err, client.IgnoreNotFound(api.Delete(context.WithoutCancel(ctx), stored)))
	}()
	var answer Answer
	err = wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		s, err := Read(ctx, api)
		if s != nil {
			answer = s.Pruned
		}
		return answer.ID == request.ID, err
	})
	switch {
	case wait.Interrupted(err):
		return nil, fmt.Errorf("the image server did not answer, so the request is withdrawn. See whether it runs: kubectl -n %s get deployment os-image-server", osimage.ServerNamespace)
	case err != nil:
		return nil, err
	case answer.Error != "":
		return answer.Removed, fmt.Errorf("the image server stopped pruning: %s", answer.Error)
	}
	return answer.Removed, nil
}
