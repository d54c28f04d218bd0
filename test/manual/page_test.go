// Package manual holds the README and the pages under docs/ to the program.
package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"coppice.dev/coppice/internal/cli"
)

const root = "../.."

// TestMain puts this test on PATH as coppice.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"coppice": func() { os.Exit(cli.Main()) }})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// page is a Markdown file, named from the repository's root.
type page struct {
	name string
	// prose has the file's lines, with those of its code blocks blank.
	prose  []string
	blocks []block
}

// block is a fenced code block. Its first line is line start of the page.
type block struct {
	language string
	start    int
	lines    []string
}

func parsePage(name, content string) page {
	p := page{name: name}
	var open *block
	var fence, indent string
	for i, line := range strings.Split(content, "\n") {
		text := strings.TrimSpace(line)
		switch {
		case open == nil && strings.HasPrefix(text, "```"):
			open = &block{language: strings.TrimLeft(text, "`"), start: i + 2}
			fence, indent = strings.TrimSuffix(text, open.language), line[:strings.Index(line, "`")]
		case open == nil:
			p.prose = append(p.prose, line)
			continue
		case text == fence:
			p.blocks, open = append(p.blocks, *open), nil
		default:
			open.lines = append(open.lines, strings.TrimPrefix(line, indent))
		}
		p.prose = append(p.prose, "")
	}
	return p
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, name))
	check(t, err)
	return parsePage(name, string(content))
}

func pages(t *testing.T) []page {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(root, "docs"))
	check(t, err)
	all := []page{readPage(t, "README.md"), readPage(t, "CHANGELOG.md")}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".md" {
			all = append(all, readPage(t, "docs/"+entry.Name()))
		}
	}
	return all
}
