package cluster

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/values"
)

// File is a file for cloud-init to write.
type File struct {
	Path, Owner, Permissions, Encoding string
	Content                            values.Text
	FromSecret                         *SecretKey
}

var (
	filePath        = regexp.MustCompile(`^(/[A-Za-z0-9_.@+=,-]+)+$`)
	fileOwner       = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_.-]*(:[A-Za-z_][A-Za-z0-9_.-]*)?)?$`)
	filePermissions = regexp.MustCompile(`^(0?[0-7]{3,4})?$`)
)

const (
	// maxInline is the most that Cluster API takes as a file's content or a command.
	maxInline = 10240
	// maxFile leaves room for base64 in the Secret that holds a machine's user data.
	maxFile = 512 << 10
	maxPath = 512
)

// userFiles returns a pool's additional_files. cloud-init writes no more files after one that fails, the provider's included.
func userFiles(p *Pool) []File {
	var files []File
	keys := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(p.Spec.Files)) {
		at := p.Place.At("additional_files", key)
		f := file(at, key, p.Spec.Files[key])
		if _, taken := keys[f.Path]; taken {
			at.Rejectf("Keep one of them.", "has the same path as another file")
		}
		files, keys[f.Path] = append(files, f), key
	}
	for name, key := range keys {
		for dir := path.Dir(name); len(dir) > 1 && len(name) <= maxPath; dir = path.Dir(dir) {
			if _, isFile := keys[dir]; isFile {
				p.Place.At("additional_files", key).Rejectf("Correct one of the paths.", "is inside %s, which is a file", dir)
			}
		}
	}
	return files
}

func file(at Place, key string, spec FileSpec) File {
	f := File{
		Path: cmp.Or(spec.Path, key), Owner: spec.Owner, Permissions: spec.Permissions,
		Encoding: spec.Encoding, Content: spec.Content, FromSecret: spec.FromSecret,
	}
	if len(f.Permissions) == 3 {
		f.Permissions = "0" + f.Permissions
	}
	if f.Encoding == "zip+base64" {
		// Sylva's schema has this spelling, which no provider accepts.
		f.Encoding = "gzip+base64"
	}
	switch {
	case !filePath.MatchString(f.Path) || path.Clean(f.Path) != f.Path || len(f.Path) > maxPath:
		at.At("path").Rejectf("Give an absolute path of letters, digits and _.@+=,- as the key or as path.", "is no path that cloud-init can write")
	case !fileOwner.MatchString(f.Owner):
		at.At("owner").Rejectf("Write user:group, by name.", "is no owner")
	case !filePermissions.MatchString(f.Permissions):
		at.At("permissions").Rejectf("Write octal digits, such as 0644.", "is no file mode")
	case !slices.Contains([]string{"", "base64", "gzip", "gzip+base64"}, f.Encoding):
		at.At("encoding").Rejectf("Choose from base64 and gzip+base64.", "is no encoding")
	case at.At("content").Node.Absent() == (f.FromSecret == nil):
		if !at.build.Problems.Rejected(at.At("content").Node) && at.At("content_file").Node == nil {
			at.Rejectf("Set one of them.", "needs either content or content_k8s_secret")
		}
	case f.FromSecret != nil && (f.FromSecret.Name == "" || f.FromSecret.Key == ""):
		at.At("content_k8s_secret").Rejectf("Set both.", "needs a name and a key")
	case f.FromSecret != nil && len(validation.IsDNS1123Subdomain(f.FromSecret.Name))+len(validation.IsConfigMapKey(f.FromSecret.Key)) > 0:
		at.At("content_k8s_secret").Rejectf("Check its name and its key.", "names no key that a Secret can have")
	case f.Encoding == "gzip":
		at.At("encoding").Rejectf("Use gzip+base64.", "cannot work: the providers paste the content into YAML, which holds no raw bytes")
	case len(f.Content.Value) > maxFile:
		at.At("content").Rejectf("Put it in the OS image, or download it with a command.", "is too large for a machine's user data")
	case strings.HasSuffix(f.Encoding, "base64") && f.FromSecret == nil:
		f.Content.Value = strings.Join(strings.Fields(f.Content.Value), "")
		if decoded, err := base64.StdEncoding.DecodeString(f.Content.Value); err != nil {
			at.At("content").Rejectf("Encode it, or remove the encoding.", "is not base64")
		} else if f.Encoding == "gzip+base64" && !bytes.HasPrefix(decoded, []byte("\x1f\x8b")) {
			at.At("content").Rejectf("Compress it with gzip before base64, or set encoding to base64.", "is not compressed with gzip")
		}
	}
	return f
}

// Files returns a pool's files with the provider's own, ready for cloud-init
// and sorted by path, since their order counts in a comparison. What is secret
// or too long is put in a Secret.
func (b *Build) Files(p *Pool, own ...File) []File {
	files := slices.Clone(p.Node.Files)
	for _, f := range slices.Concat(p.Node.OwnFiles, own) {
		// A user's file takes the place of a generated one.
		if !slices.ContainsFunc(files, func(user File) bool { return user.Path == f.Path }) {
			files = append(files, f)
		}
	}
	for i := range files {
		f := &files[i]
		if f.FromSecret != nil {
			continue
		}
		if f.Encoding == "" && !survivesAsBlock(f.Content.Value) {
			f.Encoding, f.Content.Value = "base64", base64.StdEncoding.EncodeToString([]byte(f.Content.Value))
		}
		if f.Content.Secret && f.Permissions == "" {
			f.Permissions = "0600"
		}
		inSecret := f.Content.Secret || len(f.Content.Value) > maxInline
		p.Node.count(f.Content.Value, inSecret)
		if f.Content.Secret {
			f.FromSecret, f.Content = new(b.Secret(f.Content.Value)), values.Text{}
		} else if inSecret {
			// It is only long, so a salt that coppice makes must not replace its machines.
			f.FromSecret, f.Content = new(b.secret(b.Salt.OfSite(), f.Content.Value)), values.Text{}
		}
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	return files
}

// survivesAsBlock reports whether text is unchanged by being pasted in a YAML
// block, but for a final line break, and then run through Jinja.
func survivesAsBlock(text string) bool {
	odd := func(r rune) bool { return r != '\n' && r != '\t' && isOdd(r) }
	return !hasJinja(text) && utf8.ValidString(text) && !strings.ContainsFunc(text, odd) &&
		strings.TrimLeft(text, " \t\n") == text && !strings.HasSuffix(text, "\n\n")
}
