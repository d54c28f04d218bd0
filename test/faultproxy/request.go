package faultproxy

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// The servers that are not API servers.
const (
	Registry = "registry"
	// Host is the server of what Proxy.Do is given.
	Host = "host"
)

// Request is what a Policy sees of a request.
type Request struct {
	Server, Method, Path string
	Query                url.Values
	Body                 []byte
}

// Reads reports whether the request is a plain read, which a dry run is not.
func (r *Request) Reads() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// Writes reports whether the request asks to change something.
func (r *Request) Writes() bool { return !r.Reads() && !r.Query.Has("dryRun") }

// String names a request and its object, alike in every run.
func (r *Request) String() string {
	path := r.Path
	if before, _, upload := strings.Cut(path, "/blobs/uploads/"); upload {
		path = before + "/blobs/uploads/" + r.Query.Get("digest")
	} else if name, _, _ := unstructured.NestedString(r.object(), "metadata", "name"); name != "" && r.Method == http.MethodPost {
		path += "/" + name
	}
	return r.Server + ": " + r.Method + " " + path
}

// object returns the body as fields, whether it is JSON or Kubernetes' protobuf, or else nil.
func (r *Request) object() (fields map[string]any) {
	if json.Unmarshal(r.Body, &fields) == nil {
		return fields
	}
	if typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(r.Body, nil, nil); err == nil {
		if content, err := json.Marshal(typed); err == nil && json.Unmarshal(content, &fields) == nil {
			return fields
		}
	}
	return nil
}

// passing matches a time, and the holder of a Lease.
var passing = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)|"holderIdentity":"[^"]+"`)

// content is the body, less what differs when a rerun makes the same write.
func (r *Request) content() string {
	fields := r.object()
	if fields == nil {
		return string(r.Body)
	}
	delete(fields, "status")
	for _, name := range []string{"resourceVersion", "uid", "generation", "managedFields"} {
		unstructured.RemoveNestedField(fields, "metadata", name)
	}
	content, _ := json.Marshal(fields) // it came from JSON
	return passing.ReplaceAllString(string(content), "*")
}
