package render_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFileGetsItsModeAndItsContentAsTheyWereWritten(t *testing.T) {
	const more = `
_internal: {mode: 0644, pin: 012345, answer: no}
cluster:
  additional_files:
    /etc/a: {permissions: '{{ .Values._internal.mode }}', content: '{{ .Values._internal.pin }} {{ .Values._internal.answer }}'}
    /etc/b: {permissions: 0640, content: !!binary aGVsbG8=}
`
	for _, bootstrap := range bootstraps {
		template := find(t, clusterObjects(management(t, "capd", bootstrap, more).Release), "ConfigTemplate")
		var got []string
		for _, item := range field(template, "spec", "template", "spec", "files").([]any) {
			if f := item.(map[string]any); f["path"] == "/etc/a" || f["path"] == "/etc/b" {
				got = append(got, strings.TrimSpace(fmt.Sprint(f["permissions"], " ", f["content"])))
			}
		}
		equal(t, bootstrap, strings.Join(got, ", "), "0644 012345 no, 0640 hello")
	}
}
