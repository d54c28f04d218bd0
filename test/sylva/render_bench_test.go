package sylva

import (
	"path/filepath"
	"testing"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/sylva/helpers"
)

// BenchmarkLoadAndRender is the one to profile.
func BenchmarkLoadAndRender(b *testing.B) {
	for _, name := range parityRevisions {
		b.Run(name, func(b *testing.B) {
			dir := filepath.Join(checkout(b, name), chartDir)
			req := helm.Request{Name: "sylva-units", Namespace: "sylva-system"}
			for b.Loop() {
				chart, err := helm.Load(dir)
				if err != nil {
					b.Fatal(err)
				}
				if req.Values, err = (helm.ValueFlags{Files: []string{filepath.Join(dir, "management.values.yaml")}}).Read(nil); err != nil {
					b.Fatal(err)
				}
				req.Engine, _ = helpers.For(chart.Templates)
				if _, err := chart.Render(req); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
