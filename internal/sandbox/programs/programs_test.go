package programs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestRecipeIsBuiltOnceAndWhole(t *testing.T) {
	cache, builds := t.TempDir(), 0
	r := recipe{name: "kubernetes", build: func(_ context.Context, w *workspace) error {
		err := os.WriteFile(filepath.Join(w.out, "program"), nil, 0o600)
		if builds++; builds == 1 {
			return errors.New("interrupted")
		}
		return err
	}}
	if _, err := r.ensure(t.Context(), cache, nil); err == nil {
		t.Fatal("a failed build was not reported")
	}
	first, firstErr := r.ensure(t.Context(), cache, nil)
	second, secondErr := r.ensure(t.Context(), cache, nil)
	_, statErr := os.Stat(filepath.Join(second, "program"))
	if err := errors.Join(firstErr, secondErr, statErr); err != nil || first != second || builds != 2 {
		t.Fatalf("got %s and %s after %d builds: %v", first, second, builds, err)
	}
	r.revision++
	if third, err := r.ensure(t.Context(), cache, nil); err != nil || third == first {
		t.Errorf("a new revision gave %s, %v", third, err)
	}
}
