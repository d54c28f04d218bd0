package formats

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/cli"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/matrix/play"
	"coppice.dev/coppice/internal/osimage/status"
	"coppice.dev/coppice/internal/pivot"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/sandbox/control"
)

// The names of objects, keys and files are spelt out here, since they are part of each format.

func cluster(objects ...client.Object) client.Client {
	return client.WithFieldOwner(fake.NewClientBuilder().WithObjects(objects...).Build(), "test")
}

func configMap(namespace, name, key string, content []byte) client.Client {
	return cluster(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{key: string(content)}})
}

func openPlan(_ *testing.T, content []byte) (any, error) { return plan.ParseSaved(content) }

func openRecord(t *testing.T, content []byte) (any, error) {
	return pivot.ReadRecord(t.Context(), configMap("kube-system", "coppice-pivot", "record.json", content))
}

func openSiteRecord(t *testing.T, content []byte) (any, error) {
	records, err := live.Records(t.Context(), cluster(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: "coppice-site", Labels: map[string]string{"coppice.dev/site-record": ""}},
		Data:       map[string]string{"site.json": string(content)},
	}))
	return records["edge"], err
}

func openStatus(t *testing.T, content []byte) (any, error) {
	return status.Read(t.Context(), configMap("metal3-system", "os-image-server", "status.json", content))
}

func openRequest(t *testing.T, content []byte) (any, error) {
	return status.ReadRequest(t.Context(), configMap("metal3-system", "os-image-server-prune", "request.json", content))
}

func openControl(t *testing.T, content []byte) (any, error) {
	return control.Dial(write(t, t.TempDir(), "control.json", content))
}

// openHistory returns what coppice stores again, having read the content.
func openHistory(t *testing.T, content []byte) (any, error) {
	const key = "history.json.gz"
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(content)
	check(t, errors.Join(err, w.Close()))
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: "coppice-values"}, Data: map[string][]byte{key: zipped.Bytes()}}
	history, err := live.History(t.Context(), cluster(secret), "edge")
	if err != nil {
		return nil, err
	}
	another := cluster()
	check(t, live.Remember(t.Context(), another, "edge", history))
	check(t, another.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
	r, err := gzip.NewReader(bytes.NewReader(secret.Data[key]))
	check(t, err)
	stored, err := io.ReadAll(r)
	return json.RawMessage(stored), err
}

// siteWith returns the least site, with one more file.
func siteWith(t *testing.T, name string, content []byte) string {
	dir := t.TempDir()
	write(t, dir, "values.yaml", []byte("cluster: {k8s_version: v1.34.3}"))
	write(t, dir, name, content)
	return dir
}

func openSettings(t *testing.T, content []byte) (any, error) {
	site, _, err := render.Load(t.Context(), siteWith(t, "coppice.yaml", content), render.Options{})
	if err != nil {
		return nil, err
	}
	return site.Settings, nil
}

// openLock returns the lock that coppice writes again, having read the content.
func openLock(t *testing.T, content []byte) (any, error) {
	dir := siteWith(t, "os-images.lock.yaml", content)
	if _, _, err := render.Load(t.Context(), dir, render.Options{}); err != nil {
		return nil, err
	}
	images, err := render.LoadImages(t.Context(), dir, render.Options{})
	check(t, err)
	return parse(t, images.Lock.Marshal()), nil
}

// openResult has ci run find the content where it would resume from.
func openResult(t *testing.T, content []byte) (any, error) {
	t.Setenv("COPPICE_HOME", t.TempDir())
	out := t.TempDir()
	description := write(t, t.TempDir(), "description.md", []byte(
		"<!-- DEPLOYMENT FLAVOR DEFINITION START -->\n* [x] ☁ capd 🚀 kadm 🐧 ubuntu 🎬 preview\n<!-- DEPLOYMENT FLAVOR DEFINITION END -->\n"))
	args := []string{"ci", "run", description, "--offline", "--out", out}
	_, err := coppice(t, args...)
	check(t, err)
	results, err := filepath.Glob(filepath.Join(out, "*", "result.json"))
	if err != nil || len(results) != 1 {
		t.Fatalf("ci run wrote the results %v: %v", results, err)
	}
	write(t, results[0], "", content)
	if _, err := coppice(t, args...); err != nil {
		return nil, err
	}
	var r play.Result
	return &r, json.Unmarshal(content, &r)
}

func coppice(t *testing.T, args ...string) (stdout []byte, err error) {
	var out, errs bytes.Buffer
	if cli.Run(t.Context(), args, cli.Streams{Out: &out, Err: &errs}) != 0 {
		return nil, errors.New(errs.String() + out.String())
	}
	return out.Bytes(), nil
}
