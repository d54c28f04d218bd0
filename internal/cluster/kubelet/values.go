package kubelet

import (
	"crypto/tls"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"
)

// rule is what a value must be, in words and as a test.
type rule struct {
	words string
	holds func(string) bool
}

// wants says what a flag takes if the value is not that, and else returns "".
func wants(name, value string, minor int) string {
	r, own := rules[name]
	switch {
	case name == "cloud-provider" && minor >= 31:
		r = oneOf("external", "")
	case name == "runonce" && minor >= 32:
		r = rule{"false", func(s string) bool { on, err := strconv.ParseBool(s); return err == nil && !on }}
	case !own:
		r = types[flags()[name].kind()]
	}
	if r.holds == nil || r.holds(value) {
		return ""
	}
	return r.words
}

func (e entry) kind() string { return strings.Join(e.more, "") }

var (
	boolean  = rule{"true or false", parses(strconv.ParseBool)}
	duration = rule{"a duration such as 30s", parses(time.ParseDuration)}
	quantity = rule{"a quantity such as 10Mi", func(s string) bool { q, err := resource.ParseQuantity(s); return err == nil && q.Sign() >= 0 }}
	count    = between(0, math.MaxInt32)
	anything = func(string) bool { return true }

	types = map[string]rule{
		"bool": boolean, "duration": duration, "quantity": quantity,
		"int32": {"a whole number", between(math.MinInt32, math.MaxInt32).holds},
		"int64": {"a whole number", between(math.MinInt64, math.MaxInt64).holds},
		"ip":    {"an IP address", func(s string) bool { return s == "" || parses(netip.ParseAddr)(s) }},
		"map":   pairsOf("KEY=VALUE", "=", anything, anything),
	}

	signal = oneOf("memory.available", "allocatableMemory.available", "pid.available", "nodefs.available", "nodefs.inodesFree",
		"imagefs.available", "imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree")
	thresholds = pairsOf("SIGNAL<AMOUNT, such as memory.available<500Mi or nodefs.available<10%", "<", signal.holds, func(s string) bool {
		q, err := resource.ParseQuantity(s)
		return isPercentage(s) || err == nil && q.Sign() > 0
	})
	reservation = pairsOf("RESOURCE=QUANTITY of cpu, memory, ephemeral-storage or pid", "=", oneOf("cpu", "memory", "ephemeral-storage", "pid").holds, quantity.holds)
	numaNode    = regexp.MustCompile(`^[0-9]+:(.+)$`)
)

// rules are for the flags that take less than their type allows.
var rules = map[string]rule{
	"event-burst": count, "event-qps": count, "kube-api-burst": count, "kube-api-qps": count, "registry-burst": count, "registry-qps": count,
	"max-pods": count, "pods-per-core": count, "v": count, "max-open-files": {"a whole number, 0 or more", between(0, math.MaxInt64).holds},
	"port": between(1, 65535), "healthz-port": between(0, 65535), "read-only-port": between(0, 65535),
	"image-gc-high-threshold": between(0, 100), "image-gc-low-threshold": between(0, 100),
	"node-status-max-images": between(-1, math.MaxInt32), "oom-score-adj": between(-1000, 1000), "container-log-max-files": between(2, math.MaxInt32),

	"authorization-mode":      oneOf("Webhook", "AlwaysAllow"),
	"cgroup-driver":           oneOf("systemd", "cgroupfs"),
	"cpu-manager-policy":      oneOf("none", "static"),
	"hairpin-mode":            oneOf("promiscuous-bridge", "hairpin-veth", "none"),
	"logging-format":          oneOf("text", "json"),
	"memory-manager-policy":   oneOf("None", "Static"),
	"tls-min-version":         oneOf("VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13", ""),
	"topology-manager-policy": oneOf("none", "best-effort", "restricted", "single-numa-node"),
	"topology-manager-scope":  oneOf("container", "pod"),

	"container-log-max-size":     quantity,
	"container-runtime-endpoint": {"the runtime's socket", func(s string) bool { return s != "" }},
	"cpu-cfs-quota-period": {"a duration from 1ms to 1s", func(s string) bool {
		d, err := time.ParseDuration(s)
		return err == nil && d >= time.Millisecond && d <= time.Second
	}},
	"enforce-node-allocatable": listOf(oneOf("pods", "system-reserved", "system-reserved-compressible", "kube-reserved", "kube-reserved-compressible", "none"), ","),
	"eviction-hard":            thresholds,
	"eviction-soft":            thresholds,
	"eviction-minimum-reclaim": pairsOf("SIGNAL=AMOUNT, such as nodefs.available=500Mi", "=", signal.holds, func(s string) bool { return isPercentage(s) || quantity.holds(s) }),
	"eviction-soft-grace-period": pairsOf("SIGNAL=DURATION, such as memory.available=90s", "=", signal.holds, func(s string) bool {
		return duration.holds(s) && !strings.HasPrefix(s, "-")
	}),
	"feature-gates":   pairsOf("NAME=true or NAME=false", "=", anything, boolean.holds),
	"kube-reserved":   reservation,
	"system-reserved": reservation,
	"qos-reserved":    pairsOf("memory=PERCENTAGE", "=", oneOf("memory").holds, isPercentage),
	"reserved-cpus":   {"a list of CPUs such as 0-3,8", parses(cpuset.Parse)},
	"reserved-memory": listOf(rule{"NODE:memory=QUANTITY", func(s string) bool {
		parts := numaNode.FindStringSubmatch(s)
		isMemory := func(name string) bool { return name == "memory" || strings.HasPrefix(name, "hugepages-") }
		return parts != nil && pairsOf("", "=", isMemory, quantity.holds).holds(parts[1])
	}}, ";"),
	"register-with-taints": listOf(rule{"KEY=VALUE:EFFECT", regexp.MustCompile(`^[^:=]+(=[^:=]*)?(:(NoSchedule|PreferNoSchedule|NoExecute))$`).MatchString}, ","),
	"tls-cipher-suites":    listOf(rule{"Go's names of cipher suites", isCipherSuite}, ","),
	"vmodule":              pairsOf("PATTERN=LEVEL", "=", anything, count.holds),
}

func parses[T any](parse func(string) (T, error)) func(string) bool {
	return func(s string) bool {
		_, err := parse(s)
		return err == nil
	}
}

func between(least, most int64) rule {
	words := fmt.Sprintf("a whole number from %d to %d", least, most)
	if most == math.MaxInt32 {
		words = fmt.Sprintf("a whole number, %d or more", least)
	}
	return rule{words, func(s string) bool {
		n, err := strconv.ParseInt(s, 0, 64)
		return err == nil && n >= least && n <= most
	}}
}

// oneOf takes an empty choice without offering it.
func oneOf(choices ...string) rule {
	return rule{strings.TrimSuffix(strings.Join(choices, " or "), " or "), func(s string) bool { return slices.Contains(choices, s) }}
}

func listOf(item rule, separator string) rule {
	return rule{fmt.Sprintf("%s, with %q between them", item.words, separator), func(s string) bool {
		return s == "" || !slices.ContainsFunc(strings.Split(s, separator), func(part string) bool { return !item.holds(part) })
	}}
}

func pairsOf(words, sign string, key, value func(string) bool) rule {
	return rule{words + ", with commas between them", func(s string) bool {
		pairs, ok := splitPairs(s, sign)
		for k, v := range pairs {
			ok = ok && key(k) && value(v)
		}
		return ok
	}}
}

func splitPairs(list, sign string) (pairs map[string]string, ok bool) {
	pairs = map[string]string{}
	for pair := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		key, value, found := strings.Cut(pair, sign)
		if !found {
			return nil, false
		}
		pairs[key] = value
	}
	return pairs, true
}

func isPercentage(s string) bool {
	digits, marked := strings.CutSuffix(s, "%")
	n, err := strconv.ParseFloat(digits, 32)
	return marked && err == nil && n >= 0 && n <= 100
}

func isCipherSuite(name string) bool {
	return slices.ContainsFunc(append(tls.CipherSuites(), tls.InsecureCipherSuites()...), func(suite *tls.CipherSuite) bool {
		// Kubernetes also has the older names of the ChaCha20 suites.
		return suite.Name == name || strings.HasSuffix(name, "POLY1305") && suite.Name == name+"_SHA256"
	})
}
