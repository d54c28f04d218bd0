package site

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/values"
)

// maxEnvironment is the most bytes that one build may read.
const maxEnvironment = 4 * textfile.MaxSize

// recordingFS gives kustomize its files as UTF-8, decrypted and within the
// limits. It remembers them, since the output does not say which file a value is from.
type recordingFS struct {
	filesys.FileSystem
	reader *reader
	files  []readFile
	size   int
	stop   limit.Signal
	// absent names the ignored files that kustomize got as empty ones.
	absent []string
}

type readFile struct {
	path string
	// stored is the file before it was decrypted, and content what kustomize got.
	stored, content []byte
	decrypted       bool
}

var errRefused = errors.New("its problem is recorded")

func (d *recordingFS) ReadFile(path string) ([]byte, error) {
	if err := d.stop.Err(); err != nil {
		return nil, err
	}
	r := d.reader
	read := textfile.ReadRegularBytes
	if isText(path) {
		read = textfile.ReadRegular
	}
	source, absent := path, false
	// kustomize tries each name that a kustomization may have, and each base as a file.
	if filepath.Ext(path) != "" && !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
		source, absent = r.trace.locate(path)
	}
	if absent {
		d.absent = append(d.absent, r.name(path))
		return nil, nil
	}
	stored, err := read(source, textfile.MaxSize)
	if errors.Is(err, fs.ErrNotExist) || d.IsDir(path) {
		// kustomize tries each name as a file first.
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	} else if err != nil {
		r.unreadable(r.position(path), "Check what the kustomization names.", err)
		return nil, errRefused
	}
	if d.size += len(stored); d.size > maxEnvironment {
		d.stop.Stop(limit.Errorf("it reads more than %d MiB", maxEnvironment>>20))
		return nil, d.stop.Err()
	}
	f := readFile{path: path, stored: stored, content: stored}
	if f.content, f.decrypted, _ = r.decrypt(*r.position(path).Source, path, f.content); !r.problems.Failed() {
		r.check(f)
	}
	if r.problems.Failed() {
		return nil, errRefused
	}
	d.files = append(d.files, f)
	r.trace.read(source)
	return f.content, nil
}

// check records what kustomize would misread in a file, or not come back from.
func (r *reader) check(f readFile) {
	at := r.position(f.path)
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(f.path))
	if err := limit.YAML(string(f.content)); err != nil {
		r.problems.Errorf(at, "Look for an alias that contains itself, or aliases of aliases.", "%v", err)
		return
	}
	// Any of these may hold a password, under any key.
	source := values.Source{Name: at.Source.Name, Private: true}
	if isKustomization {
		r.checkKustomization(values.Parse(source, f.content, r.problems))
		return
	}
	var found values.Problems
	docs, _ := values.ParseDocuments(source, f.content, &found)
	if isText(f.path) {
		r.problems.Add(withCode(&found, values.ControlCharacters)...)
	}
	for _, doc := range docs {
		// A file of values is judged when it becomes a layer.
		if doc.Kind == values.List || doc.At("kind") != nil {
			r.problems.Add(withCode(&found, values.DuplicateKey)...)
		}
		if f.decrypted && doc.At("apiVersion") != nil && doc.At("kind").AsText() != "Secret" {
			r.problems.Errorf(at, "Encrypt a Secret, or a file of values that a generator takes.", "it is an encrypted object that is no Secret, so its content would not stay secret")
		}
	}
}

// withCode picks one kind of mistake in what may be objects or patches. kustomize reports the others well enough.
func withCode(found *values.Problems, code values.Code) []*values.Problem {
	return slices.DeleteFunc(found.All(), func(p *values.Problem) bool { return p.Code != code })
}

func duplicateKeys(text string) []*values.Problem {
	var found values.Problems
	values.ParseDocuments(values.Source{Private: true}, []byte(text), &found)
	return withCode(&found, values.DuplicateKey)
}

// isText reports whether kustomize parses a file. Any other is for a generator, which takes it as it is.
func isText(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ".env"}, filepath.Ext(path)) || filepath.Base(path) == "Kustomization"
}

var (
	remote = regexp.MustCompile(`^(git::|[a-z]+://|[\w-]+@[\w.-]+:|github\.com[/:])`)
	commit = regexp.MustCompile(`^[0-9a-f]{40}$`)
	// fileAtCommit matches the URL under which GitHub, GitLab or Gitea serves a file of one commit.
	fileAtCommit = regexp.MustCompile(`^https?://(raw\.githubusercontent\.com/[^/]+/[^/]+|[^?#]+/raw(/commit)?)/[0-9a-f]{40}/`)
)

// isPinned reports whether a URL names a commit where kustomize or a forge looks for one. A server of plain files ignores a ref.
func isPinned(place string) bool {
	path, query, _ := strings.Cut(place, "?")
	parameters, err := url.ParseQuery(query)
	if ref := cmp.Or(parameters.Get("ref"), parameters.Get("version")); ref != "" {
		return err == nil && commit.MatchString(ref) && !isText(path)
	}
	return fileAtCommit.MatchString(path)
}

func (r *reader) checkKustomization(k *values.Node) {
	for _, key := range k.Keys() {
		for _, item := range k.Fields[key].Items {
			// A patch, a generator or a transformer may be YAML inside a text.
			if text := item.Text + item.At("patch").AsText(); strings.Contains(text, ":") {
				if err := limit.YAML(text); err != nil {
					r.problems.Errorf(item.Pos, "Look for an alias that contains itself, or aliases of aliases.", "%v", err)
				} else if duplicates := duplicateKeys(text); len(duplicates) > 0 {
					r.problems.Errorf(item.Pos, duplicates[0].Hint, "%s of this text", duplicates[0].Message)
				}
			}
			r.checkPlace(item, item.Text)
			r.checkFilesOf(item)
		}
	}
	r.checkFilesOf(k.At("openapi"))
}

// checkFilesOf checks the files that a patch, a replacement or a generator reads.
func (r *reader) checkFilesOf(entry *values.Node) {
	for _, key := range []string{"path", "env", "envs", "files"} {
		n := entry.At(key)
		if n == nil {
			continue
		}
		for _, file := range append([]*values.Node{n}, n.Items...) {
			place := file.Text
			if _, after, named := strings.Cut(place, "="); named && key == "files" && !remote.MatchString(place) {
				place = after
			}
			r.checkPlace(file, place)
		}
	}
}

// checkPlace warns of what kustomize fetches, unless it names a commit.
func (r *reader) checkPlace(n *values.Node, place string) {
	if remote.MatchString(place) && !isPinned(place) && !strings.Contains(place, "\n") {
		r.trace.unpinned(n.Pos.String())
		r.problems.Warnf(n.Pos, "Name a commit with ?ref=, or keep a copy in the repository.",
			"this is fetched anew on each run, so a plan between two directories or revisions cannot see that it has changed")
	}
}
