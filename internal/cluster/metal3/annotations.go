package metal3

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/cluster"
)

const (
	inspectAnnotation  = "inspect.metal3.io"
	hardwareAnnotation = inspectAnnotation + "/hardwaredetails"
)

var hardwareKeys = []string{"systemVendor", "firmware", "ramMebibytes", "nics", "storage", "cpu", "hostname"}

// checkHardware judges the annotation that stands in for an inspection, as the operator's webhook does.
func checkHardware(at cluster.Place, annotations map[string]string) {
	at, text := at.At(hardwareAnnotation), annotations[hardwareAnnotation]
	if text == "" {
		return
	}
	if annotations[inspectAnnotation] != "disabled" {
		at.Unworkablef("Add the annotation "+inspectAnnotation+": disabled.", "needs inspection to be off, or the operator refuses the host")
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		at.Unworkablef("Write it as a JSON object.", "is not valid JSON, so the operator refuses the host")
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.ContainsFunc(hardwareKeys, func(known string) bool { return strings.EqualFold(known, key) }) {
			at.Unworkablef("Its keys are "+strings.Join(hardwareKeys, ", ")+".", "has the unknown key %q, so the operator refuses the host", key)
		}
	}
}
