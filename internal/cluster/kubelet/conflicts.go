package kubelet

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// conflicts judges arguments that are each well formed, by what they need of each other.
func conflicts(args map[string]string, minor int) (faults []Fault) {
	check := func(wrong bool, flag, message, hint string) {
		if wrong {
			faults = append(faults, Fault{Flag: flag, Message: message + ", so the kubelet cannot start", Hint: hint})
		}
	}
	isOn := func(flag string) bool {
		on, _ := strconv.ParseBool(args[flag]) // one that is not set is off
		return on
	}
	reservesCPU := func(flag string) bool {
		reserved, _ := splitPairs(args[flag], "=")
		cpu, err := resource.ParseQuantity(reserved["cpu"])
		return err == nil && cpu.Sign() > 0
	}

	const lowFlag, highFlag = "image-gc-low-threshold", "image-gc-high-threshold"
	low, high, given := cmp.Or(args[lowFlag], "80"), cmp.Or(args[highFlag], "85"), lowFlag
	if args[lowFlag] == "" {
		given = highFlag
	}
	check(number(low) >= number(high), given, "leaves the low threshold, "+low+", at or above the high one, "+high, "Set "+lowFlag+" below "+highFlag+".")

	check(args["cpu-manager-policy"] == "static" && args["reserved-cpus"] == "" && !reservesCPU("kube-reserved") && !reservesCPU("system-reserved"),
		"cpu-manager-policy", "is static while no CPU is reserved", "Set reserved-cpus, or a cpu in kube-reserved or system-reserved.")
	check(args["cpu-manager-policy"] != "static" && args["cpu-manager-policy-options"] != "",
		"cpu-manager-policy-options", "is set while the policy is none", "Set cpu-manager-policy to static, or remove it.")
	check(args["memory-manager-policy"] == "Static" && args["reserved-memory"] == "",
		"memory-manager-policy", "is Static while no memory is reserved", "Set reserved-memory.")
	check(args["reserved-cpus"] != "" && args["system-reserved-cgroup"]+args["kube-reserved-cgroup"] != "",
		"reserved-cpus", "is set beside system-reserved-cgroup or kube-reserved-cgroup", "Keep one of them.")
	check(args["system-cgroups"] != "" && args["cgroup-root"] == "", "system-cgroups", "is set without cgroup-root", "Set cgroup-root too.")
	check(isOn("exit-on-lock-contention") && args["lock-file"] == "", "exit-on-lock-contention", "is set without lock-file", "Set lock-file too.")

	period, _ := time.ParseDuration(cmp.Or(args["cpu-cfs-quota-period"], "100ms"))
	gates, _ := splitPairs(args["feature-gates"], "=")
	custom, _ := strconv.ParseBool(cmp.Or(gates["CustomCPUCFSQuotaPeriod"], strconv.FormatBool(minor >= 36)))
	check(period != 100*time.Millisecond && !custom, "cpu-cfs-quota-period", "is set without its feature gate", "Add CustomCPUCFSQuotaPeriod=true to feature-gates.")

	const enforce = "enforce-node-allocatable"
	enforced := strings.Split(args[enforce], ",")
	for _, part := range []string{"kube-reserved", "system-reserved"} {
		check(strings.Contains(args[enforce], part) && args[part+"-cgroup"] == "", enforce, "has "+part+" without a cgroup for it", "Set "+part+"-cgroup.")
	}
	check(len(enforced) > 1 && slices.Contains(enforced, "none"), enforce, "has none beside other items", "Keep none, or the others.")
	list, set := args[enforce]
	check(args["cgroups-per-qos"] != "" && !isOn("cgroups-per-qos") && (!set || list != "" && list != "none"),
		"cgroups-per-qos", "is false while limits on the node are enforced", "Set "+enforce+" to an empty text.")

	soft, _ := splitPairs(args["eviction-soft"], "<")
	grace, _ := splitPairs(args["eviction-soft-grace-period"], "=")
	for _, signal := range slices.Sorted(maps.Keys(soft)) {
		// These two amounts turn a threshold off.
		check(grace[signal] == "" && soft[signal] != "0%" && soft[signal] != "100%",
			"eviction-soft", "has no grace period for "+signal, "Give it one in eviction-soft-grace-period.")
	}
	return faults
}
