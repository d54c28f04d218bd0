// Package sops decrypts files through the user's own sops.
package sops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/textfile"
)

// Encrypted reports whether a text of YAML or JSON has the metadata that sops adds.
func Encrypted(text []byte) bool {
	if !bytes.Contains(text, []byte("sops")) || !bytes.Contains(text, []byte("mac")) || limit.Marks(string(text)) != nil {
		return false
	}
	var doc yaml.Node
	return yaml.Unmarshal(text, &doc) == nil && len(doc.Content) > 0 && field(field(doc.Content[0], "sops"), "mac") != nil
}

func field(n *yaml.Node, key string) *yaml.Node {
	for i := 0; n != nil && n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return n.Content[i+1]
		}
	}
	return nil
}

// IsCiphertext reports whether a value is one that sops has encrypted.
func IsCiphertext(value string) bool { return strings.HasPrefix(value, "ENC[AES256_GCM,") }

// Decrypt returns the plain form of an encrypted text, which never touches the
// disk. path is the file that the text came from, and may be empty.
func Decrypt(ctx context.Context, path string, text []byte) ([]byte, error) {
	// sops cannot read a pipe that has been read, nor UTF-16.
	if onDisk, err := textfile.ReadRegularBytes(path, len(text)); err != nil || !bytes.Equal(onDisk, text) || strings.HasPrefix(path, "/dev/") {
		dir, err := os.MkdirTemp("", "coppice-sops-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		path = filepath.Join(dir, "encrypted.yaml")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return nil, err
		}
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	plain, err := exec.CommandContext(ctx, "sops", "--decrypt", "--input-type", "yaml", "--output-type", "yaml", path).Output()
	switch exit, failed := errors.AsType[*exec.ExitError](err); {
	case failed:
		first, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		return nil, fmt.Errorf("sops could not decrypt it: %s", cmp.Or(first, exit.Error()))
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("it is encrypted, and there is no sops on PATH")
	case err != nil:
		return nil, fmt.Errorf("it is encrypted, and sops cannot be run: %w", err)
	case len(bytes.TrimSpace(plain)) == 0 || Encrypted(plain):
		return nil, errors.New("sops ran, and did not print it decrypted")
	}
	return plain, nil
}
