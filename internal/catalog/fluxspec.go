package catalog

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/values"
)

// specRules are what the schema of one of Flux's kinds asks of a spec beyond its types. Each field is a path with dots.
// The API server would refuse a wrong one only once the unit was being delivered, and its dependents would wait for ever.
type specRules struct {
	durations, namespaces []string
	choices               map[string][]string
}

var (
	crdPolicies = []string{"Skip", "Create", "CreateReplace"}
	strategies  = []string{"RemediateOnFailure", "RetryOnFailure"}
	applyModes  = []string{"enabled", "disabled", "auto"}

	sourceRules        = specRules{durations: []string{"interval", "timeout"}}
	kustomizationRules = specRules{
		durations:  []string{"interval", "retryInterval", "timeout"},
		namespaces: []string{"targetNamespace", "sourceRef.namespace"},
		choices: map[string][]string{
			"deletionPolicy":               {"MirrorPrune", "Delete", "WaitForTermination", "Orphan"},
			"decryption.provider":          {"sops"},
			"postBuild.substituteStrategy": {"WithVariables", "Always"},
			"sourceRef.kind":               {"OCIRepository", "GitRepository", "Bucket", "ExternalArtifact"},
		},
	}
	helmReleaseRules = specRules{
		durations: []string{
			"interval", "timeout", "chart.spec.interval", "install.timeout", "install.strategy.retryInterval",
			"upgrade.timeout", "upgrade.strategy.retryInterval", "test.timeout", "rollback.timeout", "uninstall.timeout",
		},
		namespaces: []string{"targetNamespace", "storageNamespace", "chart.spec.sourceRef.namespace", "chartRef.namespace"},
		choices: map[string][]string{
			"install.crds": crdPolicies, "upgrade.crds": crdPolicies,
			"install.strategy.name": strategies, "upgrade.strategy.name": strategies,
			"upgrade.serverSideApply": applyModes, "rollback.serverSideApply": applyModes,
			"chart.spec.reconcileStrategy":    {"ChartVersion", "Revision"},
			"chart.spec.sourceRef.kind":       {"HelmRepository", "GitRepository", "Bucket"},
			"chart.spec.verify.provider":      {"cosign", "notation"},
			"chartRef.kind":                   {"OCIRepository", "HelmChart", "ExternalArtifact"},
			"driftDetection.mode":             {"enabled", "warn", "disabled"},
			"postRenderStrategy":              {"nohooks", "combined", "separate"},
			"uninstall.deletionPropagation":   {"background", "foreground", "orphan"},
			"upgrade.chartNameChangeStrategy": {"InPlaceUpdate", "Reinstall"},
			"upgrade.remediation.strategy":    {"rollback", "uninstall"},
			"waitStrategy.name":               {"poller", "legacy"},
		},
	}
)

// decodeSpec fills the spec that target points to, and holds it to the rules.
func (c *Catalog) decodeSpec(path values.Path, spec *values.Node, target any, rules specRules) {
	c.decoder().Decode(path, spec, target)
	check := func(field, hint string, valid func(string) bool) {
		keys := strings.Split(field, ".")
		if n := spec.At(keys...); n.AsText() != "" && !valid(n.Text) {
			c.in.Problems.Reject(n, hint, "%s cannot be %s", slices.Concat(path, keys), n.Describe())
		}
	}
	for _, field := range rules.durations {
		check(field, "Write a duration such as 90s, 10m or 1h.", func(text string) bool {
			d, err := time.ParseDuration(text)
			return err == nil && (d == 0 || d >= time.Millisecond)
		})
	}
	for _, field := range rules.namespaces {
		check(field, "Name a namespace: lower-case letters, digits and dashes, at most 63.", isNamespace)
	}
	for field, choices := range rules.choices {
		check(field, "Choose from "+strings.Join(choices, ", ")+".", func(text string) bool { return slices.Contains(choices, text) })
	}
}

func isNamespace(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }

func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }
