package release

import "testing"

// The names were worked out apart from this code. Changing one replaces machines.
func TestASecretsNameIsKeyedByTheSalt(t *testing.T) {
	for salt, want := range map[string]string{"": "node-ba3b27ff42", "one": "node-d567031809", "two": "node-908ad3797f"} {
		if got := (Salt{Key: salt}).Secret("ns", "node", map[string]string{"password": "hunter2"}).GetName(); got != want {
			t.Errorf("with the salt %q: got %s, want %s", salt, got, want)
		}
	}
}
