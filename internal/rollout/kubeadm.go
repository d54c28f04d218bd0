package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

// The rules in this file are those of the kubeadm control plane, and a test holds them to its
// comparison, field by field. That comparison is not imported, since its package brings etcd's
// client and gRPC into every command's memory, and a library that reads files at start-up.

const (
	kubeadmSpec = kubeadmKind + ".spec.kubeadmConfigSpec."
	onInit      = kubeadmSpec + "initConfiguration."
	onJoin      = kubeadmSpec + "joinConfiguration."
)

// kubeadmIgnored are the settings that never outdate a machine.
var kubeadmIgnored = []string{
	kubeadmSpec + "clusterConfiguration.controlPlaneEndpoint",
	kubeadmSpec + "clusterConfiguration.dns",
	onJoin + "discovery",
	onInit + "timeouts.controlPlaneComponentHealthCheckSeconds",
	onJoin + "timeouts.controlPlaneComponentHealthCheckSeconds",
}

// kubeadmImplied are the values that mean the same as none, since an earlier release wrote them as defaults.
var kubeadmImplied = Fields{
	kubeadmSpec + "format":                      "cloud-config",
	onInit + "nodeRegistration.imagePullPolicy": "IfNotPresent",
	onJoin + "nodeRegistration.imagePullPolicy": "IfNotPresent",
}

// joinEquivalents maps each setting of the first machine to its counterpart on a later one.
var joinEquivalents = map[string]string{
	onInit + "localAPIEndpoint": onJoin + "controlPlane.localAPIEndpoint",
	onInit + "nodeRegistration": onJoin + "nodeRegistration",
	onInit + "patches":          onJoin + "patches",
	onInit + "skipPhases":       onJoin + "skipPhases",
	onInit + "timeouts":         onJoin + "timeouts",
}

// kubeadmConfigOf returns the settings that the first machine, or a later one, is given.
func kubeadmConfigOf(p *Pool, first bool) map[string]any {
	spec, _ := at(p.Owner.Object, "spec.kubeadmConfigSpec").(map[string]any)
	config := map[string]any{}
	maps.Copy(config, spec)
	if first {
		delete(config, "joinConfiguration")
		return config
	}
	delete(config, "initConfiguration")
	join := map[string]any{"controlPlane": map[string]any{}}
	if own, ok := config["joinConfiguration"].(map[string]any); ok {
		maps.Copy(join, own)
	}
	config["joinConfiguration"] = join
	return config
}

// kubeadmOutdated returns the settings for which the control plane would replace a machine.
func kubeadmOutdated(p *Pool, m Machine, now time.Time) ([]string, error) {
	if m.settledIn != nil {
		// After any rollout, a machine that joined has taken the first one's place.
		later := m
		later.settledIn, later.Config = nil, kubeadmConfigOf(m.settledIn, false)
		if fields, err := kubeadmOutdated(p, later, now); err != nil || len(fields) > 0 {
			return fields, err
		}
	}
	assumed := m.Object == nil
	if assumed && (Equal(m.Config, kubeadmConfigOf(p, true)) || Equal(m.Config, kubeadmConfigOf(p, false))) {
		return nil, nil
	}
	var fields []string
	if !assumed && certificatesDue(p, m, now) {
		fields = append(fields, kubeadmKind+".spec.rollout.before")
	}
	if m.Config == nil {
		return fields, nil
	}
	// A live machine has the feature gate already, if it was ever given it.
	madeAt := m.Version
	if !assumed {
		madeAt = ""
	}
	have, joined, err := kubeadmSettings(m.Config, madeAt)
	if err != nil {
		return nil, fmt.Errorf("cannot read a KubeadmConfig: %w", err)
	}
	want, _, err := kubeadmSettings(kubeadmConfigOf(p, false), p.Version)
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s: %w", kubeadmKind, err)
	}
	if joined {
		return append(fields, want.Diff(have)...), nil
	}

	// The first machine stays if it matches either what a first or what a later machine would get.
	wantFirst, _, err := kubeadmSettings(kubeadmConfigOf(p, true), p.Version)
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s: %w", kubeadmKind, err)
	}
	if len(wantFirst.Diff(have)) == 0 {
		return fields, nil
	}
	delete(want, onJoin+"caCertPath")
	return append(fields, want.Diff(asJoined(have))...), nil
}

// certificatesDue reports whether a live machine's certificates expire within the time that the control plane allows.
func certificatesDue(p *Pool, m Machine, now time.Time) bool {
	var days int64
	switch n := at(p.Owner.Object, "spec.rollout.before.certificatesExpiryDays").(type) {
	case int64:
		days = n
	case float64:
		days = int64(n)
	}
	expiry := m.Object.Status.CertificatesExpiryDate
	return days != 0 && !expiry.IsZero() && expiry.Time.Before(now.Add(time.Duration(days)*24*time.Hour))
}

// kubeadmSettings returns the settings that count, with what the control plane adds at
// a version of Kubernetes, and whether they are those of a machine that joins.
func kubeadmSettings(config map[string]any, kubernetes string) (_ Fields, joins bool, _ error) {
	// The API's types say which zero values mean "absent".
	var spec bootstrapv1.KubeadmConfigSpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(config, &spec); err != nil {
		return nil, false, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err != nil {
		return nil, false, err
	}
	settings := Fields{}.Add(strings.TrimSuffix(kubeadmSpec, "."), content)
	maps.DeleteFunc(settings, func(path string, value any) bool {
		implied, ok := kubeadmImplied[path]
		return ok && value == implied || slices.ContainsFunc(kubeadmIgnored, func(ignored string) bool { return within(path, ignored) })
	})
	// An empty list of taints lifts kubeadm's own.
	for phase, node := range map[string]bootstrapv1.NodeRegistrationOptions{onInit: spec.InitConfiguration.NodeRegistration, onJoin: spec.JoinConfiguration.NodeRegistration} {
		if node.Taints != nil && len(*node.Taints) == 0 {
			settings[phase+"nodeRegistration.taints"] = []any{}
		}
	}
	const gate = kubeadmSpec + "clusterConfiguration.featureGates.ControlPlaneKubeletLocalMode"
	if v, err := version.ParseGeneric(kubernetes); err == nil && settings[gate] == nil && v.AtLeast(version.MajorMinor(1, 31)) && v.LessThan(version.MajorMinor(1, 36)) {
		settings[gate] = true
	}
	join := spec.JoinConfiguration
	return settings, join.ControlPlane != nil || len(join.NodeRegistration.KubeletExtraArgs) > 0, nil
}

// asJoined rewrites the first machine's settings as those of a later one.
func asJoined(first Fields) Fields {
	joined := Fields{}
	for path, value := range first {
		if !strings.HasPrefix(path, onInit) && !strings.HasPrefix(path, onJoin) {
			joined[path] = value
		}
		for from, to := range joinEquivalents {
			if within(path, from) {
				joined[to+path[len(from):]] = value
			}
		}
	}
	return joined
}

// within reports whether a path is another, or below it.
func within(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (rest == "" || rest[0] == '.')
}
