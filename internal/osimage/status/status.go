// Package status is what an image server publishes, and how it is asked to
// prune. Both pass through ConfigMaps, so neither needs a route to the server.
package status

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/osimage"
)

const (
	// Format is the version of Status and of Request.
	Format = 1

	statusKey = "status.json"
)

// State is how far an image has got.
type State string

// The states. A failed image is tried again.
const (
	Served      State = "served"
	Downloading State = "downloading"
	Failed      State = "failed"
)

// Status is what a server has, and what it could not get.
type Status struct {
	Format int `json:"format"`
	// Images are by checksum.
	Images map[string]Image `json:"images"`
	// Pruned answers the latest Request.
	Pruned Answer `json:"pruned,omitzero"`
}

// Image is one image of a Status.
type Image struct {
	State    State  `json:"state"`
	Filename string `json:"filename,omitempty"`
	Size     int64  `json:"size,omitempty"`
	// Message is why it failed, or what else there is to know.
	Message string `json:"message,omitempty"`
	// Source is where to get it again once no ConfigMap says so. It is never a secret one.
	Source osimage.Image `json:"source,omitempty"`
}

// Read returns what the cluster's server has published, or nil if it has not.
func Read(ctx context.Context, api client.Reader) (*Status, error) {
	return read[Status](ctx, api, osimage.StatusConfigMap, statusKey)
}

func read[T any](ctx context.Context, api client.Reader, name, key string) (*T, error) {
	var stored corev1.ConfigMap
	if err := api.Get(ctx, client.ObjectKey{Namespace: osimage.ServerNamespace, Name: name}, &stored); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the ConfigMap %s/%s: %w", osimage.ServerNamespace, name, err)
	}
	var header struct {
		Format int `json:"format"`
	}
	var content T
	text := []byte(stored.Data[key])
	if err := json.Unmarshal(text, &header); header.Format > Format {
		return nil, fmt.Errorf("the ConfigMap %s/%s has format %d, and this coppice knows %d: use the coppice that wrote it, or delete it", osimage.ServerNamespace, name, header.Format, Format)
	} else if err != nil || header.Format != Format || json.Unmarshal(text, &content) != nil {
		return nil, fmt.Errorf("the ConfigMap %s/%s is damaged: delete it", osimage.ServerNamespace, name)
	}
	return &content, nil
}

// Publish writes a server's status, unless it is there already.
func Publish(ctx context.Context, api client.Client, s Status) error {
	var served strings.Builder
	for _, sha256 := range slices.Sorted(maps.Keys(s.Images)) {
		if s.Images[sha256].State == Served {
			served.WriteString(sha256 + "\n")
		}
	}
	return write(ctx, api, osimage.StatusConfigMap, map[string]string{statusKey: encode(s), osimage.ServedKey: served.String()})
}

func encode(v any) string {
	text, _ := json.Marshal(v) // structs of text and numbers always marshal
	return string(text)
}

func write(ctx context.Context, api client.Client, name string, data map[string]string) error {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: osimage.ServerNamespace, Name: name}}
	err := api.Get(ctx, client.ObjectKeyFromObject(stored), stored)
	if err == nil && maps.Equal(stored.Data, data) {
		return nil
	}
	if stored.Data = data; err == nil {
		err = api.Update(ctx, stored)
	} else if apierrors.IsNotFound(err) {
		// Only a server outside the cluster can find the namespace missing.
		if err = api.Create(ctx, stored); apierrors.IsNotFound(err) && kube.EnsureNamespace(ctx, api, osimage.ServerNamespace) == nil {
			err = api.Create(ctx, stored)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write the ConfigMap %s/%s: %w", osimage.ServerNamespace, name, err)
	}
	return nil
}
