package helpers

import (
	"slices"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
)

// mergeAppend merges maps into the first, and adds a list to the one that is there.
func mergeAppend(r *engine.Run, data any) (map[string]any, bool) {
	args, _ := data.([]any)
	unusual := func(arg any) bool {
		m, _ := r.Whole(arg).(map[string]any)
		return m == nil || !codec.Plain(m)
	}
	if len(args) == 0 || slices.ContainsFunc(args, unusual) {
		return nil, false
	}
	for _, from := range args[1:] {
		mergeInto(r, args[0].(map[string]any), from.(map[string]any))
	}
	return nil, true
}

func mergeInto(r *engine.Run, into, from map[string]any) {
	for key, v := range from {
		switch added := v.(type) {
		case map[string]any:
			if there, ok := into[key].(map[string]any); ok {
				mergeInto(r, there, added)
				continue
			}
			v = codec.Copy(v)
		case []any:
			if there, ok := into[key].([]any); ok {
				// Two empty lists give a nil one, which prints as null.
				v = slices.Concat(there, added)
			}
		}
		r.Set(into, key, v)
	}
}
