package follow

import "testing"

// A condition keeps all that was written, and is never empty, which would match every failure or none.
func FuzzParseExit(f *testing.F) {
	for _, seed := range []string{"reason=UpgradeFailed", "message=a=b", "reason=", "="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := ParseExit(text)
		if err == nil && ((e.reason == "") == (e.message == "") || text != "reason="+e.reason && text != "message="+e.message) {
			t.Errorf("%q reads as %+v", text, e)
		}
	})
}
