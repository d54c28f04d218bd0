package watch

import "testing"

func TestWhichFailuresOfAChartNoRetryMends(t *testing.T) {
	for message, want := range map[string]ChartFault{
		"execution error at (app/templates/a.yaml:3:4): name is required":                                            TemplateFault,
		`template: app/templates/a.yaml:3:14: executing "app/templates/a.yaml" at <.Values.a.b>: nil pointer`:        TemplateFault,
		"app/templates/a.yaml:3:14\n  executing \"app/templates/a.yaml\" at <.Values.a.b>:\n    nil pointer":         TemplateFault,
		"YAML parse error on app/templates/a.yaml: error converting YAML to JSON":                                    TemplateFault,
		"error merging manifests: parsing app/templates/a.yaml: MalformedYAMLError":                                  TemplateFault,
		`parse error at (app/templates/a.yaml:3): function "x" not defined`:                                          InputFault,
		"values don't meet the specifications of the schema(s) in the following chart(s)":                            InputFault,
		`executing "app/templates/a.yaml" at <lookup "v1" "Secret" "" "">: error calling lookup: connection refused`: NoChartFault,
		`resource mapping not found for name: "a": no matches for kind "Certificate"`:                                NoChartFault,
		"context deadline exceeded": NoChartFault,
	} {
		if got := ChartFaultOf("Helm upgrade failed for release ns/app with chart app@1.0.0: " + message); got != want {
			t.Errorf("%s: got %d, want %d", message, got, want)
		}
	}
}
