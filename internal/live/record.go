package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
)

const (
	recordName   = "coppice-site"
	recordKey    = "site.json"
	recordLabel  = "coppice.dev/site-record"
	recordFormat = 1
)

// Record is what an apply keeps of its site beside a cluster, so that another site cannot undo it.
type Record struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	// Locked has the cluster's locks, as coppice.yaml had them.
	Locked []string `json:"locked,omitempty"`
	// ID is the site's, and Directory a digest of the path that it was last applied from. Only the management cluster has them.
	ID        string `json:"id,omitempty"`
	Directory string `json:"directory,omitempty"`
}

// Records returns the record of each namespace that has one.
func Records(ctx context.Context, api client.Reader) (map[string]Record, error) {
	var maps corev1.ConfigMapList
	if err := api.List(ctx, &maps, client.HasLabels{recordLabel}); err != nil {
		return nil, fmt.Errorf("cannot list the ConfigMaps %s: %w", recordName, err)
	}
	records := map[string]Record{}
	for _, m := range maps.Items {
		if m.Name != recordName {
			continue
		}
		record, err := decodeRecord([]byte(m.Data[recordKey]))
		if err != nil {
			return nil, fmt.Errorf("cannot read ConfigMap %s/%s: %w", m.Namespace, m.Name, err)
		}
		records[m.Namespace] = record
	}
	return records, nil
}

func decodeRecord(content []byte) (Record, error) {
	// The format comes first: another one may give the other fields other types.
	var version struct{ Format int }
	if json.Unmarshal(content, &version) == nil && version.Format > recordFormat {
		return Record{}, fmt.Errorf("it has format %d, and this coppice knows %d: use the version that wrote it", version.Format, recordFormat)
	}
	var record Record
	if json.Unmarshal(content, &record) != nil || record.Format != recordFormat {
		return Record{}, errors.New("it is damaged. Delete it, then apply the site to record its locks again")
	}
	return record, nil
}

// KeepRecord stores a cluster's record, making its namespace if need be.
func KeepRecord(ctx context.Context, api client.Client, namespace string, record Record) error {
	record.Format = recordFormat
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := kube.EnsureNamespace(ctx, api, namespace); err != nil {
		return err
	}
	stored := corev1ac.ConfigMap(recordName, namespace).WithLabels(map[string]string{recordLabel: ""}).WithData(map[string]string{recordKey: string(content)})
	if err := api.Apply(ctx, stored, client.ForceOwnership); err != nil {
		return fmt.Errorf("cannot record the site in ConfigMap %s/%s: %w", namespace, recordName, err)
	}
	return nil
}
