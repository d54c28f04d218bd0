package osimage

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
)

// Keys of a selector that are no attribute.
const (
	// imageKey matches the image's own key.
	imageKey = "_os_images_key_"
	// extraKeys allows attributes beyond the usual ones.
	extraKeys = "_use_extra_keys_"
)

// Query is what a pool asks for.
type Query struct {
	// Selector matches attributes by anchored regular expression.
	Selector map[string]string
	// Key names an image. With a Selector, it is the fallback.
	Key string
	// Flavor and Version are the cluster's. They must match, unless the Selector has its own.
	Flavor, Version string
}

// Sources is the images that a cluster can choose from.
type Sources struct {
	Own Set
	// Inherited are the management cluster's. They count only when none of Own matches.
	Inherited Set
}

// Choice is a chosen image. It is whole from one source, never mixed from both.
type Choice struct {
	Key       string
	Image     Image
	Inherited bool
}

// Error says why there is no choice.
type Error struct {
	// Attribute is the selector's key at fault, if one is.
	Attribute string
	// Message follows the name of the value that asked.
	Message, Hint string
}

func (e *Error) Error() string { return e.Message }

// Select returns the one image that a query matches. Its error is an *Error.
func (s Sources) Select(q Query) (Choice, error) {
	tests, err := q.tests()
	if err != nil {
		return Choice{}, err
	}
	for i, set := range []Set{s.Own, s.Inherited} {
		var found []string
		for _, key := range set.Keys() {
			if len(q.Selector) > 0 && !set[key].Unlocked() && !slices.ContainsFunc(tests, func(t test) bool { return !t.passes(key, set[key]) }) {
				found = append(found, key)
			}
		}
		if image, ok := set[q.Key]; len(found) == 0 && ok && !image.Unlocked() {
			found = []string{q.Key}
		}
		if len(found) > 1 {
			return Choice{}, &Error{
				Message: fmt.Sprintf("matches %d images: %s", len(found), strings.Join(found, ", ")),
				Hint:    "Add an attribute that tells them apart, or name one with image_key.",
			}
		}
		if len(found) == 1 {
			return Choice{Key: found[0], Image: set[found[0]], Inherited: i > 0}, nil
		}
	}
	return Choice{}, s.noMatch(q, tests)
}

// test is one condition on an image.
type test struct {
	attribute, wanted string
	matches           func(string) bool
}

func (t test) value(key string, image Image) (string, bool) {
	if t.attribute == imageKey {
		return key, true
	}
	value, ok := image[t.attribute]
	return value, ok
}

func (t test) passes(key string, image Image) bool {
	value, ok := t.value(key, image)
	return ok && t.matches(value)
}

func (q Query) tests() ([]test, error) {
	usual := []string{"os", "os-release", "hardened", "flavor", "commit-tag", Flavor, KubernetesVersion, imageKey, extraKeys}
	var tests []test
	for _, attribute := range slices.Sorted(maps.Keys(q.Selector)) {
		wanted := q.Selector[attribute]
		if !slices.Contains(usual, attribute) && q.Selector[extraKeys] != "true" {
			return nil, &Error{attribute, "is no usual attribute of an image", values.Suggest(attribute, usual) + " For any other, set " + extraKeys + " to true."}
		}
		matches := func(value string) bool { return value == wanted }
		if regexp.QuoteMeta(wanted) != wanted {
			if _, err := regexp.Compile(wanted); err != nil {
				return nil, &Error{attribute, "is no regular expression", "Put a backslash before a character that stands for itself."}
			}
			pattern, err := regexp.Compile("^(?:" + wanted + ")$")
			matches = func(value string) bool { return err == nil && pattern.MatchString(value) }
		}
		if anySpelling := matches; attribute == KubernetesVersion {
			matches = func(value string) bool {
				plain := plainVersion(value)
				return SameVersion(value, wanted) || slices.ContainsFunc([]string{value, plain, "v" + plain}, anySpelling)
			}
		}
		if attribute != extraKeys {
			tests = append(tests, test{attribute, wanted, matches})
		}
	}
	if _, own := q.Selector[Flavor]; !own {
		tests = append(tests, test{Flavor, q.Flavor, func(value string) bool { return value == q.Flavor }})
	}
	if _, own := q.Selector[KubernetesVersion]; !own {
		tests = append(tests, test{KubernetesVersion, q.Version, func(value string) bool { return SameVersion(value, q.Version) }})
	}
	return tests, nil
}

// SameVersion reports whether two spellings name one version: v1.31.8+rke2r1 is 1.31.8-rke2r1.
func SameVersion(a, b string) bool { return plainVersion(a) == plainVersion(b) }

func plainVersion(version string) string {
	return strings.ReplaceAll(strings.TrimPrefix(version, "v"), "+", "-")
}

func (s Sources) noMatch(q Query, tests []test) *Error {
	type candidate struct {
		name        string
		differences []string
	}
	var candidates []candidate
	var keys []string
	unlocked := map[string]bool{}
	for i, set := range []Set{s.Own, s.Inherited} {
		for _, key := range set.Keys() {
			if set[key].Unlocked() {
				unlocked[key] = true
				continue
			}
			c := candidate{name: []string{"", "the management cluster's "}[i] + key}
			for _, t := range tests {
				if value, ok := t.value(key, set[key]); !ok {
					c.differences = append(c.differences, fmt.Sprintf("it has no %s", t.attribute))
				} else if !t.matches(value) {
					c.differences = append(c.differences, fmt.Sprintf("its %s is %s, not %s", t.attribute, value, t.wanted))
				}
			}
			candidates, keys = append(candidates, c), append(keys, key)
		}
	}

	err := &Error{Message: "matches no image", Hint: "Add one to os_images, or change the selector."}
	if len(q.Selector) == 0 {
		err.Message, err.Hint = "names no image", "Add it to os_images."
		if unlocked[q.Key] {
			return &Error{Message: "names an image that is not locked", Hint: "Run `coppice images lock`."}
		} else if len(keys) > 0 {
			err.Hint = values.Suggest(q.Key, keys)
		}
		return err
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(len(a.differences), len(b.differences)) })
	const most = 3
	for i, c := range candidates[:min(most, len(candidates))] {
		err.Message += fmt.Sprintf("%s %s (%s)", []string{". Nearest:", ";"}[min(i, 1)], c.name, strings.Join(c.differences, ", and "))
	}
	if len(unlocked) > 0 {
		err.Hint = fmt.Sprintf("Run `coppice images lock`: images that are not locked do not count, and there are %d. %s", len(unlocked), "Or add one to os_images.")
	}
	return err
}
