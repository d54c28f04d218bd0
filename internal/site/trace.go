package site

import (
	"bytes"
	"slices"
	"sync"
	"unicode/utf8"

	"coppice.dev/coppice/internal/textfile"
)

// Trace follows what one side of a plan reads, and lets it do without the files
// that a clone lacks. A nil Trace follows nothing, and does without nothing.
type Trace struct {
	// Ignored returns those of some missing files that git ignores. Each has the
	// path to read in its place, or "" if it is nowhere here.
	Ignored func(paths ...string) map[string]string

	// Read has the path of each file that was read.
	Read []string
	// Built has those of them that kustomize read, but for the files of values that Sylva's scripts store as they were read here.
	Built []string
	// Encrypted has those files of values that sops has decrypted.
	Encrypted []string
	// Absent holds, by namespace, the ignored files that a cluster was read without, as the site names them.
	Absent map[string][]string
	// Named is the part of Absent that kustomizations name.
	Named map[string][]string
	// Retired are the files that the site says to exist nowhere.
	Retired []string
	// Unpinned has the place of each remote base that names no commit.
	Unpinned []string
	// SecretPlaceholders names the placeholders of Sylva's scripts in each cluster's Secrets of values.
	SecretPlaceholders []string
	// StoodIn is set when a made-up value stands in for one that a cluster cannot do without.
	StoodIn bool

	// mutex is needed since clusters are rendered side by side, and a build that is given up may go on for a while.
	mutex sync.Mutex
	asked map[string]replacement
}

// replacement is what to make of a missing file.
type replacement struct {
	ignored bool
	path    string
}

func (t *Trace) record(change func()) {
	if t != nil {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		change()
	}
}

func (t *Trace) read(path string) { t.record(func() { t.Read = append(t.Read, path) }) }

// built records the files of an environment, less those that are plain text and a layer of values.
func (t *Trace) built(files []readFile, isLayer func(content []byte) bool) {
	t.record(func() {
		for _, f := range files {
			if raw, _ := textfile.ReadRegularBytes(f.path, textfile.MaxSize); !utf8.Valid(raw) || !isLayer(f.content) { // it was just read
				t.Built = append(t.Built, f.path)
			} else if f.decrypted {
				t.Encrypted = append(t.Encrypted, f.path)
			}
		}
	})
}

func (t *Trace) unpinned(place string) { t.record(func() { t.Unpinned = append(t.Unpinned, place) }) }

// placeholders are what Sylva's scripts replace in kustomize's output, where a Secret is encoded.
var placeholders = []string{namespacePlaceholder, "CURRENT_COMMIT", "SYLVA_CORE_REPO", "SYLVA_BASE_OCI_REGISTRY"}

func (t *Trace) secret(namespace string, content []byte) {
	for _, name := range placeholders {
		if bytes.Contains(content, []byte(name)) {
			t.record(func() { t.SecretPlaceholders = append(t.SecretPlaceholders, name+" in "+namespace) })
		}
	}
}

// ask finds out about many files at once, so that a fleet does not run git for each cluster.
func (t *Trace) ask(paths ...string) {
	t.record(func() {
		paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			_, known := t.asked[path]
			return known || exists(path)
		})
		if t.asked == nil {
			t.asked = map[string]replacement{}
		}
		found := t.Ignored(paths...)
		for _, path := range paths {
			other, ignored := found[path]
			t.asked[path] = replacement{ignored, other}
		}
	})
}

// locate returns where to read a file. absent is set if git ignores it, and it is nowhere here.
func (t *Trace) locate(path string) (source string, absent bool) {
	var r replacement
	t.ask(path)
	t.record(func() { r = t.asked[path] })
	if r.path != "" {
		return r.path, false
	}
	return path, r.ignored
}

// finish records what each cluster was read without, and gives it stand-ins.
func (t *Trace) finish(s *Site) {
	if t == nil {
		return
	}
	t.Absent, t.Named, t.Retired = map[string][]string{}, map[string][]string{}, s.Settings.RetiredSecrets
	for _, c := range append([]*Cluster{s.Management}, s.Workloads...) {
		c.trace = t
		c.absent = slices.DeleteFunc(c.absent, func(file string) bool { return slices.Contains(t.Retired, file) })
		if len(c.absent) > 0 {
			t.Absent[c.Namespace] = c.absent
		}
		if c.Sylva {
			t.Named[c.Namespace] = c.absent
		}
		c.standInFor(missingCredentials)
	}
}
