package cluster

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/values"
)

// Check judges a taint.
func (t Taint) Check(at Place) {
	if !IsLabel(t.Key, t.Value) {
		at.Rejectf("Write its key and value as a label's.", "is no valid taint")
	}
	if effects := []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}; !slices.Contains(effects, t.Effect) {
		at.Rejectf(values.Suggest(t.Effect, effects), "has no taint's effect")
	}
}

// IsLabel reports whether Kubernetes takes a label.
func IsLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
}

// Mark adds labels, annotations and taints to the node, over those that it has.
func (n *Node) Mark(at Place, marks NodeMarks) {
	for key, value := range marks.Labels {
		n.label(at.At("nodeLabels", key), key, value)
	}
	for key, value := range marks.Annotations {
		if !IsLabel(key, "") {
			at.At("nodeAnnotations", key).Rejectf("Use letters, digits, dots, dashes and underscores, and an optional DNS prefix.", "is no valid key")
		}
		n.Annotations[key] = value
	}
	for _, key := range slices.Sorted(maps.Keys(marks.Taints)) {
		t := Taint{Key: key, Effect: marks.Taints[key]}
		if value, effect, ok := strings.Cut(t.Effect, ":"); ok {
			t.Value, t.Effect = value, effect
		}
		t.Check(at.At("nodeTaints", key))
		n.Taint(t)
	}
}

// Taint adds a taint, in place of one with the same key and effect.
func (n *Node) Taint(t Taint) {
	n.Taints = append(slices.DeleteFunc(n.Taints, func(other Taint) bool { return other.Key == t.Key && other.Effect == t.Effect }), t)
}

func (n *Node) label(at Place, key, value string) {
	if !IsLabel(key, value) {
		at.Rejectf("Use letters, digits, dots, dashes and underscores, at most 63, and an optional DNS prefix in the key.", "is no valid label")
	} else if !kubeletMaySet(key) {
		at.Rejectf("Put it in the pool's metadata.labels: Cluster API copies roles from there to the Node.", "is a label with which the kubelet refuses to start")
	}
	n.Labels[key] = value
}

func kubeletMaySet(label string) bool {
	domain, _, _ := strings.Cut(label, "/")
	under := func(parent string) bool {
		return strings.Contains(label, "/") && strings.HasSuffix("."+domain, "."+parent)
	}
	return !under("kubernetes.io") && !under("k8s.io") || under("node.kubernetes.io") || under("kubelet.kubernetes.io") ||
		label == "topology.kubernetes.io/zone" || label == "topology.kubernetes.io/region"
}

// Pairs returns a map as KEY=VALUE, sorted by key.
func Pairs(byKey map[string]string) []string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		pairs = append(pairs, key+"="+byKey[key])
	}
	return pairs
}

// TaintList returns the node's taints as the kubelet takes them.
func (n *Node) TaintList() []string {
	var list []string
	for _, t := range n.Taints {
		list = append(list, strings.TrimSuffix(t.Key+"="+t.Value, "=")+":"+t.Effect)
	}
	return list
}

// AddressesItself reports whether a command of Finish names the Node.
func (n *Node) AddressesItself() bool { return len(n.WithKubectl)+len(n.Annotations) > 0 }

// Finish returns the commands to run once the node has joined: annotations and
// the providers' own, then the user's. kubectl is a command line that acts as the kubelet.
func (n *Node) Finish(kubectl string) []string {
	own := slices.Clone(n.WithKubectl)
	if len(n.Annotations) > 0 {
		words := Pairs(n.Annotations)
		for i := range words {
			words[i] = shellWord(words[i])
		}
		name := n.Name
		if name == "" {
			name = "$(hostname)"
		}
		own = append(own, "for try in $(seq 60); do $kubectl annotate --overwrite node "+name+" "+strings.Join(words, " ")+" && break; sleep 5; done")
	}
	for i := range own {
		own[i] = "kubectl=" + shellWord(kubectl) + "; " + own[i]
	}
	return slices.Concat(own, SafeCommands(n.PostCommands))
}

// shellWord quotes text for the shell, and hides from Jinja what that would read.
func shellWord(text string) string {
	if hasJinja(text) {
		return `"$(echo ` + base64.StdEncoding.EncodeToString([]byte(text)) + ` | base64 -d)"`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
