package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// withLonghornDisks goes on from smallSite.
	withLonghornDisks = `  baremetal_host_default: {longhorn_disk_config: [{path: /var/longhorn/disks/sdb}]}
units: {longhorn: {enabled: true}}
`
	longhornDisk = "/dev/sdb"
	leftover     = "what an earlier owner left"
)

// dirtyDisks writes to the servers of `coppice init`, before any cluster knows them.
func (l *lab) dirtyDisks(t *testing.T, bootstrapArgs []string) {
	t.Helper()
	up := []string{"sandbox", "up"}
	if bootstrapArgs[0] == "--crds" {
		up = append(up, bootstrapArgs[:2]...)
	}
	l.spawn(t, up...).wait(t, 0)
	for i := range 4 {
		check(t, l.box.WriteDisk(t.Context(), fmt.Sprintf("redfish-virtualmedia://198.51.100.1%d/redfish/v1/Systems/1", i), longhornDisk, leftover))
	}
}

func (l *lab) disk(t *testing.T, host *unstructured.Unstructured) string {
	t.Helper()
	content, err := l.box.ReadDisk(t.Context(), fmt.Sprint(field(host, "spec.bmc.address")), longhornDisk)
	check(t, err)
	return content
}

// requireNewHostsClean looks at each host that has had no machine before its present one, and at the spares.
func (l *lab) requireNewHostsClean(t *testing.T, written map[string]string) {
	t.Helper()
	var untouched int
	for _, host := range l.api(t, clusterName).list(hosts) {
		switch content := l.disk(t, &host); {
		case written[host.GetName()] != "":
		case field(&host, "spec.consumerRef") != nil && content != "":
			t.Errorf("the new host %s is in use, and its disk holds %q", host.GetName(), content)
		case content == leftover:
			untouched++
		}
	}
	if len(written) == 0 && untouched != 2 {
		t.Errorf("%d hosts still hold what the test wrote, want the two spares", untouched)
	}
}

// fillDisks writes to the Longhorn disk of each host in use, and returns what it wrote, by host.
// It leaves the worker's host with cleaning on, as one is that got its machine while coppice was not running.
func (l *lab) fillDisks(t *testing.T) map[string]string {
	t.Helper()
	management, written := l.api(t, clusterName), map[string]string{}
	for _, host := range management.list(hosts) {
		name := host.GetName()
		if field(&host, "spec.consumerRef") == nil {
			continue
		}
		written[name] = "a replica on " + name
		check(t, l.box.WriteDisk(t.Context(), fmt.Sprint(field(&host, "spec.bmc.address")), longhornDisk, written[name]))
		deprovision := func() error {
			return management.Patch(t.Context(), hosts.named(name), client.RawPatch(types.MergePatchType, []byte(`{"spec": {"image": null}}`)), client.DryRunAll)
		}
		if mode := field(&host, "spec.automatedCleaningMode"); mode != "disabled" {
			t.Errorf("the host %s is in use, and its cleaning mode is %v", name, mode)
		}
		check(t, deprovision())
		if host.GetLabels()["role"] == "worker" {
			management.patch(hosts, name, `{"spec": {"automatedCleaningMode": "metadata"}}`)
			contains(t, fmt.Sprint(deprovision()), "would wipe its Longhorn disks")
		}
	}
	return written
}

// requireDisksKept follows a rollout in which the worker got its host back, and the control plane moved to a spare.
func (l *lab) requireDisksKept(t *testing.T, written map[string]string) {
	t.Helper()
	management := l.api(t, clusterName)
	var freed []string
	for name, want := range written {
		host := management.get(hosts, name)
		if got := l.disk(t, host); got != want {
			t.Errorf("the disk of %s holds %q, want %q", name, got, want)
		}
		if field(host, "spec.consumerRef") == nil {
			freed = append(freed, name)
		}
	}
	if len(written) != 2 || len(freed) != 1 {
		t.Fatalf("of the hosts %v, the rollout has freed %q", written, strings.Join(freed, " "))
	}
	l.requireNewHostsClean(t, written)

	// An edit makes Flux write each host, and not only compare it.
	for _, name := range management.names(hosts) {
		management.editAndReconcile("cluster", hosts, name)
		host := management.get(hosts, name)
		inUse := field(host, "spec.consumerRef") != nil
		if online := field(host, "spec.online"); online != inUse {
			t.Errorf("after Flux has reconciled, online is %v on the host %s, and whether it is in use: %t", online, name, inUse)
		}
		if mode := field(host, "spec.automatedCleaningMode"); mode != "disabled" && (inUse || written[name] != "") {
			t.Errorf("after Flux has reconciled, the cleaning mode of %s is %v", name, mode)
		}
	}
	eventually(t, "the freed host is off", func() bool { return field(management.get(hosts, freed[0]), "status.poweredOn") == false })
}
