package watch

import (
	"regexp"
	"strings"
)

// ChartFault is how a chart has failed to render. Flux retries that like any other failure, and never calls it Stalled.
type ChartFault int

// The kinds of ChartFault.
const (
	// NoChartFault is any other failure, which a retry may mend.
	NoChartFault ChartFault = iota
	// TemplateFault is a template that stops, or writes no YAML. A template can look at the cluster, so it may pass once that has changed.
	TemplateFault
	// InputFault is a template that cannot be parsed, or values that the chart's schema refuses. Only an edit mends it.
	InputFault
)

// These are Helm's words, in versions 3 and 4. Its errors reach a HelmRelease as text only.
var (
	inputFault    = regexp.MustCompile(`values don't meet the specifications of the schema|parse error (at|in) \(`)
	templateFault = regexp.MustCompile(`execution error (at|in) \(|executing "[^"]+" at <|rendering template failed|YAML parse error on |error merging \w+: parsing `)
)

// ChartFaultOf classifies the message of a HelmRelease that has failed.
func ChartFaultOf(message string) ChartFault {
	switch {
	case strings.Contains(message, "error calling lookup"):
		// The API server has failed the template.
		return NoChartFault
	case inputFault.MatchString(message):
		return InputFault
	case templateFault.MatchString(message):
		return TemplateFault
	}
	return NoChartFault
}
