package kubelet

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatAKubeletCannotStartWith(t *testing.T) {
	for _, tc := range []struct {
		minor      int
		args, want string
	}{
		{34, "pod-infra-container-image=pause", ""},
		{35, "pod-infra-container-image=pause", "was removed in Kubernetes 1.35"},
		{40, "cloud-config=/a", "was removed in Kubernetes 1.34"},
		{37, "containerd=/run/a.sock", "was removed in Kubernetes 1.37"},
		{30, "fail-cgroupv1=true", "came with Kubernetes 1.31"},
		{35, "max-pod=3", "Did you mean max-pods?"},
		{35, "network-plugin=cni", "is not a flag of the kubelet in Kubernetes 1.35"},
		{40, "of-the-future=1", "exits on one that it lacks. true"},
		{40, "max_pods=3 v=2 fail-swap-on=false", ""},

		{34, "feature-gates=SizeMemoryBackedVolumes=true,MemoryQoS=true", ""},
		{35, "feature-gates=SizeMemoryBackedVolumes=true", "sets SizeMemoryBackedVolumes, which was removed in Kubernetes 1.35"},
		{34, "feature-gates=TopologyManager=true", "is not a feature gate"},
		{32, "feature-gates=SidecarContainers=false", ""},
		{33, "feature-gates=SidecarContainers=false", "locked to true since Kubernetes 1.33"},
		{33, "feature-gates=MemoryQoS", "NAME=true or NAME=false"},

		{35, "max-pods=many", "a whole number, 0 or more"},
		{35, "max-pods=-1", "a whole number, 0 or more"},
		{35, "fail-swap-on=no", "true or false"},
		{35, "sync-frequency=60", "a duration"},
		{35, "topology-manager-policy=single-numa", "single-numa-node"},
		{35, "cloud-provider=openstack", "Write external."},
		{35, "system-reserved=cpu=1,memory=1GB", "RESOURCE=QUANTITY"},
		{35, "eviction-hard=memory.available=1Gi", "SIGNAL<AMOUNT"},
		{35, "eviction-hard=memory.available<1Gi,nodefs.available<0%", ""},
		{35, "tls-cipher-suites=TLS_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", ""},
		{35, "tls-cipher-suites=ECDHE-RSA-AES128-GCM-SHA256", "cipher suites"},

		{35, "image-gc-high-threshold=70", "{image-gc-high-threshold leaves the low threshold, 80"},
		{35, "image-gc-high-threshold=70 image-gc-low-threshold=60", ""},
		{35, "cpu-manager-policy=static", "no CPU is reserved"},
		{35, "cpu-manager-policy=static config-dir=/etc/mine", ""},
		{35, "cpu-manager-policy=static system-reserved=cpu=100m", ""},
		{35, "memory-manager-policy=Static", "no memory is reserved"},
		{35, "memory-manager-policy=Static reserved-memory=0:memory=1Gi,hugepages-2Mi=2Gi;1:memory=1Gi", ""},
		{35, "eviction-soft=memory.available<1Gi", "no grace period for memory.available"},
		{35, "enforce-node-allocatable=pods,kube-reserved", "Set kube-reserved-cgroup"},
		{35, "cpu-cfs-quota-period=10ms", "without its feature gate"},
		{36, "cpu-cfs-quota-period=10ms", ""},
		{35, "cgroups-per-qos=false", "limits on the node are enforced"},
		{35, "cgroups-per-qos=false enforce-node-allocatable=", ""},
	} {
		k := Kubelet{Minor: tc.minor, Args: map[string]string{}}
		for arg := range strings.FieldsSeq(tc.args) {
			name, value, _ := strings.Cut(arg, "=")
			k.Args[name] = value
		}
		if faults := k.Faults(); (len(faults) == 0) != (tc.want == "") || !strings.Contains(fmt.Sprint(faults), tc.want) {
			t.Errorf("1.%d with %s: got %v, want %q", tc.minor, tc.args, faults, tc.want)
		}
	}
}

func TestEachRuleIsForAFlag(t *testing.T) {
	for name := range rules {
		if _, known := flags()[name]; !known {
			t.Errorf("%s is not a flag", name)
		}
	}
}
