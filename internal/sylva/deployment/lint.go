package deployment

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// chartText is the files of a chart that hold templates or define keys, by name.
type chartText map[string]string

func (c *Catalog) words() chartText {
	return cached(c, "text", func() chartText {
		texts := chartText{}
		for name, content := range c.Chart.Files() {
			if strings.HasPrefix(name, "templates/") || strings.HasSuffix(name, defaultsFile) || name == "values.schema.json" {
				texts[name] = string(content)
			}
		}
		return texts
	})
}

// has reports whether the chart mentions a key at all.
func (t chartText) has(key string) bool {
	return t.find(key, func(before, after byte) bool { return !inName(before) && !inName(after) }) != nil
}

// defines reports whether the chart writes a key as a key: in YAML, in the schema, or in a call of dict or set.
func (t chartText) defines(key string) bool {
	if t.find(key, func(before, after byte) bool { return !inName(before) && before != '.' && after == ':' }) != nil {
		return true
	}
	written := regexp.MustCompile(`"` + regexp.QuoteMeta(key) + `":|\b(set \S+|dict( "[^"]*" \S+)*)\s+"` + regexp.QuoteMeta(key) + `"`)
	for _, text := range t {
		for line := range strings.Lines(text) {
			if strings.Contains(line, key) && written.MatchString(line) {
				return true
			}
		}
	}
	return false
}

func inName(c byte) bool {
	return c == '_' || c == '-' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// find returns the lines at which a word stands between characters that fit.
func (t chartText) find(word string, fits func(before, after byte) bool) (found []values.Position) {
	for name, text := range t {
		for start := 0; word != ""; start += len(word) {
			i := strings.Index(text[start:], word)
			if i < 0 {
				break
			}
			start += i
			before, after := byte('\n'), byte('\n')
			if start > 0 {
				before = text[start-1]
			}
			if end := start + len(word); end < len(text) {
				after = text[end]
			}
			if fits(before, after) {
				found = append(found, values.Position{Source: &values.Source{Name: path.Join(chartDir, name)}, Line: 1 + strings.Count(text[:start], "\n")})
			}
		}
	}
	return found
}

// valuesChain matches a read of .Values by its keys.
var valuesChain = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.Values((?:\.[A-Za-z_]\w*)+)`) })

// Lint renders every context of the site, and reports the keys that the chart
// reads and that nothing defines. It follows the reads as they happen, and finds
// those of .Values in the branches that are not taken from their text.
func (s *Site) Lint(problems *values.Problems) error {
	// beside holds, for each key that was missed, the keys that were there.
	beside := map[string][]string{}
	missed := func(key string, in map[string]any) {
		if known := beside[key]; len(known) < 500 {
			beside[key] = append(known, codec.SortedKeys(in)...)
		}
	}
	text := s.Catalog.words()
	var trees []map[string]any
	for i, c := range append([]*Cluster{s.Management()}, s.Clusters...) {
		r, err := c.Render(Variation{Bootstrap: i == 0, missed: missed})
		if err != nil && i == 0 {
			// A site that is already installed need not be fit to bootstrap.
			var found values.Problems
			if err := c.report(err, true, &found); err != nil {
				return err
			}
			for _, p := range found.All() {
				problems.Warnf(p.Pos, p.Hint, "the bootstrap context fails, so its keys were not all checked: %s", p.Message)
			}
			continue
		} else if err != nil {
			return err
		}
		trees = append(trees, r.Values)
	}
	for _, content := range text {
		for line := range strings.Lines(content) {
			if strings.Contains(line, ".Values.") && !strings.HasPrefix(strings.TrimSpace(line), "#") {
				for _, m := range valuesChain().FindAllStringSubmatch(line, -1) {
					for _, tree := range trees {
						follow(tree, strings.Split(m[1], ".")[1:], missed)
					}
				}
			}
		}
	}
	for key, known := range beside {
		slices.Sort(known)
		nearest, ok := values.Nearest(key, slices.Compact(known))
		if !ok || slices.Contains(known, key) || text.defines(key) {
			continue
		}
		reads := text.find(key, func(before, after byte) bool { return (before == '.' || before == '"') && !inName(after) })
		for _, at := range reads {
			problems.Warnf(at, "Did you mean "+nearest+"?", "the chart reads the key %s, which is never defined, and gets nothing", key)
		}
	}
	return nil
}

func follow(in map[string]any, keys []string, missed func(string, map[string]any)) {
	for _, key := range keys {
		if _, has := in[key]; !has && in != nil {
			missed(key, in)
		}
		in = release.Map(in, key)
	}
}
