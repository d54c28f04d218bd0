package manual

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeSpan     = regexp.MustCompile("`([^`]*)`")
	link         = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`^#+ (.*)`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors returns those that GitLab and GitHub give the page's headings.
func (p page) anchors() (anchors []string) {
	seen := map[string]int{}
	for _, line := range p.prose {
		if h := heading.FindStringSubmatch(line); h != nil {
			anchor := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
			if seen[anchor]++; seen[anchor] > 1 {
				anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
			}
			anchors = append(anchors, anchor)
		}
	}
	return anchors
}

// brokenLinks returns the relative links of a page that lead nowhere.
func (p page) brokenLinks(all []page) (broken []string) {
	for i, line := range p.prose {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := path.Join(path.Dir(p.name), file)
			if file == "" {
				target = p.name
			}
			_, err := os.Stat(filepath.Join(root, target))
			hasAnchor := slices.ContainsFunc(all, func(to page) bool { return to.name == target && slices.Contains(to.anchors(), anchor) })
			if err != nil || strings.HasPrefix(target, "..") || anchor != "" && !hasAnchor {
				broken = append(broken, fmt.Sprintf("%s:%d: %s", p.name, i+1, match[1]))
			}
		}
	}
	return broken
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all := pages(t)
	for _, p := range all {
		for _, broken := range p.brokenLinks(all) {
			t.Errorf("%s leads nowhere", broken)
		}
	}
	wrong := parsePage("docs/new.md", "[a](plan.md#the-gate) [b](plan.md#no-such) `[c](d)`\n[e](none.md) [f](https://example.net)")
	if got := wrong.brokenLinks(all); !slices.Equal(got, []string{"docs/new.md:1: plan.md#no-such", "docs/new.md:2: none.md"}) {
		t.Errorf("of two links that lead nowhere, the test finds %q", got)
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	all := pages(t)
	readme := strings.Join(all[0].prose, "\n")
	for _, p := range all[1:] {
		if !strings.Contains(readme, "]("+p.name+") |") {
			t.Errorf("the README's table lacks %s", p.name)
		}
	}
}
