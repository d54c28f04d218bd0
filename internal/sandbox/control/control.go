// Package control is the protocol between the sandbox's daemon and the
// commands that use it. It runs over HTTP on loopback with a token, because
// the path of a Unix socket is limited to about 100 bytes.
package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Names that stand for a cluster's role, wherever a Cluster's name may be given.
const (
	ManagementCluster = ""
	BootstrapCluster  = "bootstrap"
)

// AuditLog returns the path of a cluster's audit log under the state directory.
func AuditLog(state, cluster string) string {
	if cluster == ManagementCluster {
		cluster = "_management" // No Cluster can have this name.
	}
	return filepath.Join(state, "audit", path.Base(cluster)+".log")
}

// Operation is something that the daemon does on request.
type Operation string

// The daemon's operations.
const (
	FindBootstrap   Operation = "find-bootstrap"
	CreateBootstrap Operation = "create-bootstrap"
	DeleteBootstrap Operation = "delete-bootstrap"
	Kubeconfig      Operation = "kubeconfig"
	Registry        Operation = "releases"
	Mirror          Operation = "mirror"
	UseCRDs         Operation = "use-crds"
	Provisionings   Operation = "provisionings"
	ReadDisk        Operation = "read-disk"
	WriteDisk       Operation = "write-disk"
)

// Request holds the arguments of an operation.
type Request struct {
	Cluster string `json:"cluster,omitempty"`
	URL     string `json:"url,omitempty"`
	Tag     string `json:"tag,omitempty"`
	Dir     string `json:"dir,omitempty"`
	Device  string `json:"device,omitempty"`
	Content string `json:"content,omitempty"`
}

// Operations is the daemon's side of the protocol. An operation runs to its
// end even if the caller goes away.
type Operations map[Operation]func(Request) (string, error)

// format is that of the control file and of the protocol, and stands for all of a sandbox's state.
const format = 1

// ErrOtherVersion means that the daemon and its caller cannot work together.
var ErrOtherVersion = errors.New("another version of coppice started this sandbox: run `coppice sandbox down`")

// Client calls a daemon.
type Client struct {
	Format  int    `json:"format"`
	Address string `json:"address"`
	Token   string `json:"token"`
}

// Publish writes to file how to reach address, and returns the handler to serve there.
func Publish(file, address string, operations Operations) (http.Handler, error) {
	client := Client{Format: format, Address: address, Token: rand.Text()}
	content, err := json.Marshal(client)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(file+".new", content, 0o600); err != nil {
		return nil, err
	}
	if err := os.Rename(file+".new", file); err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+client.Token)) != 1 {
			http.Error(w, "the sandbox refused the token", http.StatusUnauthorized)
			return
		}
		var request Request
		operation, known := operations[Operation(path.Base(r.URL.Path))]
		if !known || json.NewDecoder(r.Body).Decode(&request) != nil {
			http.Error(w, ErrOtherVersion.Error(), http.StatusBadRequest)
			return
		}
		result, err := operation(request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		_, _ = io.WriteString(w, result)
	}), nil
}

// Dial reads the file that Publish wrote.
func Dial(file string) (*Client, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	// A field of the wrong type does not keep the format from being read.
	client := &Client{}
	err = json.Unmarshal(content, client)
	if _, broken := errors.AsType[*json.SyntaxError](err); !broken && client.Format != format {
		return nil, fmt.Errorf("%s has format %d, and this coppice knows %d: %w", file, client.Format, format, ErrOtherVersion)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return client, nil
}

// Call runs one operation and returns its result.
func (c *Client) Call(ctx context.Context, op Operation, request Request) (string, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.Address+"/"+string(op), bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	post.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(post)
	if err != nil {
		return "", fmt.Errorf("the sandbox does not answer: %w", err)
	}
	defer response.Body.Close()
	result, err := io.ReadAll(response.Body)
	if err != nil {
		return "", fmt.Errorf("the sandbox stopped answering: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return "", errors.New(strings.TrimSpace(string(result)))
	}
	return string(result), nil
}
