package live

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/values"
)

// The values that were applied are kept beside each cluster, for a later plan
// to find the edit behind a replacement. They include secrets, so it is a Secret.
const (
	historyName   = "coppice-values"
	historyKey    = "history.json.gz"
	historyFormat = 1
	// maxHistory bounds the applies that are remembered when one after another is cut short.
	maxHistory     = 8
	maxHistorySize = 256 << 20
)

type storedHistory struct {
	Format  int           `json:"format"`
	Applies []storedApply `json:"applies"`
}

type storedApply struct {
	Values  *values.Stored `json:"values"`
	Earlier []string       `json:"earlier,omitempty"`
}

// History returns the values that the machines in a namespace were made from.
func History(ctx context.Context, api client.Reader, namespace string) ([]plan.Applied, error) {
	var secret corev1.Secret
	err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: historyName}, &secret)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var history []plan.Applied
	if err == nil {
		if history, err = decodeHistory(secret.Data[historyKey]); err != nil {
			err = fmt.Errorf("%w. Deleting it loses the causes in the next plan, and its check for missing secrets files", err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read Secret %s/%s: %w", namespace, historyName, err)
	}
	return history, nil
}

func decodeHistory(content []byte) ([]plan.Applied, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(unzipped, maxHistorySize))
	}
	// The format comes first: another one may give the other fields other types.
	var version struct{ Format int }
	if err == nil {
		err = json.Unmarshal(content, &version)
	}
	if err == nil && version.Format != historyFormat {
		return nil, fmt.Errorf("it has format %d, and this coppice knows %d: use the version that wrote it", version.Format, historyFormat)
	}
	var stored storedHistory
	if err != nil || json.Unmarshal(content, &stored) != nil {
		return nil, errors.New("it is damaged")
	}
	history := make([]plan.Applied, len(stored.Applies))
	for i, apply := range stored.Applies {
		if history[i].Values, err = apply.Values.Tree(); err != nil {
			return nil, err
		}
		history[i].Earlier = apply.Earlier
	}
	return history, nil
}

// encodeHistory keeps the first apply and the latest ones, as many as a Secret
// has room for. With fewer, a later plan names fewer causes, and is as right.
func encodeHistory(history []plan.Applied) ([]byte, error) {
	stored := storedHistory{Format: historyFormat}
	for i, applied := range history {
		if i == 0 || len(history)-i < maxHistory {
			stored.Applies = append(stored.Applies, storedApply{values.Store(applied.Values), applied.Earlier})
		}
	}
	for {
		var content bytes.Buffer
		zipped := gzip.NewWriter(&content)
		if err := errors.Join(json.NewEncoder(zipped).Encode(stored), zipped.Close()); err != nil || content.Len() <= corev1.MaxSecretSize {
			return content.Bytes(), err
		}
		oldest := min(1, len(stored.Applies)-1)
		stored.Applies = slices.Delete(stored.Applies, oldest, oldest+1)
		if len(stored.Applies) == 1 {
			// The first alone would pass for the values that were applied last.
			stored.Applies = nil
		}
	}
}

// Remember stores a cluster's history, making its namespace if need be.
func Remember(ctx context.Context, api client.Client, namespace string, history []plan.Applied) error {
	content, err := encodeHistory(history)
	if err != nil {
		return err
	}
	if err := kube.EnsureNamespace(ctx, api, namespace); err != nil {
		return err
	}
	secret := corev1ac.Secret(historyName, namespace).WithData(map[string][]byte{historyKey: content})
	if err := api.Apply(ctx, secret, client.ForceOwnership); err != nil {
		return fmt.Errorf("cannot record the values in Secret %s/%s: %w", namespace, historyName, err)
	}
	return nil
}
