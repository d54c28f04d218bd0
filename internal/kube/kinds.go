package kube

import (
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// soundMapper takes "no such kind" only from an API server that is ready. One
// that is starting lists its kinds before it has read the CRDs, and a cluster
// that has machines would seem to have none.
type soundMapper struct {
	meta.RESTMapper
	client *http.Client
	readyz string
}

func (m soundMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if !meta.IsNoMatchError(err) {
		return mapping, err
	}
	reply, err := m.client.Get(m.readyz)
	if err != nil {
		return nil, err
	}
	reply.Body.Close()
	// A gateway in front of the server may refuse the path, and then it tells nothing.
	if reply.StatusCode >= http.StatusInternalServerError {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the API server is not ready, and may not know the kind %s yet", kind))
	}
	// It may have become ready since it was asked.
	return m.RESTMapper.RESTMapping(kind, versions...)
}
