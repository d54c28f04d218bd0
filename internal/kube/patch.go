package kube

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Fields is a level of a JSON merge patch. A nil value removes its key.
type Fields map[string]any

// Patch merges fields into an object, which then holds the server's reply.
func Patch(ctx context.Context, api client.Writer, o client.Object, change Fields) error {
	content, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return api.Patch(ctx, o, client.RawPatch(types.MergePatchType, content))
}
