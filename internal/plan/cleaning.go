package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

func isCleaned(host *unstructured.Unstructured) bool {
	return release.Text(host.Object, "spec", "automatedCleaningMode") != "disabled"
}

// noteCleaning names the hosts whose disks Ironic will erase or write over, and would have left alone without the change.
func (p *planner) noteCleaning(old, hosts []*unstructured.Unstructured) {
	var added, uncleaned, switched []string
	own, foreign := byRef(old), byRef(p.before.ForeignHosts)
	for _, host := range hosts {
		switch was := own[RefOf(host)]; {
		case foreign[RefOf(host)] != nil:
		case was == nil && isCleaned(host):
			added = append(added, host.GetName())
		case was == nil:
			uncleaned = append(uncleaned, host.GetName())
		case isCleaned(host) && !isCleaned(was) && !keepsSystem(was):
			switched = append(switched, host.GetName())
		}
	}
	if len(added) > 0 {
		p.note("all disks of a new host are erased before its first machine, unless it has automatedCleaningMode: disabled: %s", Names(added))
	}
	if len(uncleaned) > 0 {
		p.note("a new host's first machine is written over the disk that its rootDeviceHints choose, and this plan cannot see what that holds: %s", Names(uncleaned))
	}
	if len(switched) > 0 {
		p.note("cleaning is turned on, so all disks of these hosts are erased before their first machine, or else by `coppice delete`: %s", Names(switched))
	}
}
