package live

import (
	"bytes"
	"compress/gzip"
	"reflect"
	"testing"

	"coppice.dev/coppice/internal/values"
)

// Every tree of a history that opens can be stored again.
func FuzzHistory(f *testing.F) {
	f.Add(`{"format": 1, "applies": [{"values": {"type": "map", "fields": {"a": {"type": "list", "items": [{"type": "int", "value": "1", "text": "1", "file": "v", "line": 2}]}}}}]}`)
	f.Add(`{"format": 1, "applies": [{}, null]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var packed bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, _ = zipper.Write([]byte(text))
		_ = zipper.Close()
		history, _ := decodeHistory(packed.Bytes())
		for _, applied := range history {
			if again, err := values.Store(applied.Values).Tree(); err != nil || !reflect.DeepEqual(values.Store(again), values.Store(applied.Values)) {
				t.Errorf("%s changes when it is stored again: %v", text, err)
			}
		}
	})
}
