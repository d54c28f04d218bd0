package fleet

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

// coreUnit installs Cluster API's own controller, which must reach every cluster's API.
const coreUnit = "capi"

// behindProxy blocks a new cluster whose API the controllers would seek through the proxy, as long as the management cluster is not applied.
func behindProxy(management plan.Pair, c *render.Cluster) (blockers []plan.Blocker) {
	if management.Before == nil {
		return nil
	}
	was, will := plan.FindUnit(management.Before.Units, coreUnit), plan.FindUnit(management.After.Units, coreUnit)
	if was == nil || will == nil {
		return nil
	}
	for _, address := range c.APIAddresses() {
		if lists(will, address) && !lists(was, address) {
			blockers = append(blockers, plan.Blocker{Code: "behind-proxy", Message: fmt.Sprintf(
				"the controllers would seek its API, at %s, through the proxy, since their no_proxy lacks that address: add --cluster %s", address, management.After.Name)})
		}
	}
	return blockers
}

// lists reports whether a unit has an entry in a comma-separated text, which may be in a Secret.
func lists(unit *plan.Content, entry string) bool {
	for _, o := range unit.Objects {
		text := fmt.Sprint(o.Object["spec"])
		for key := range release.Map(o.Object, "data") {
			plain, _ := base64.StdEncoding.DecodeString(release.Text(o.Object, "data", key)) // that of a ConfigMap is of no interest
			text += "," + string(plain)
		}
		text = strings.ReplaceAll(text, "value:", ",")
		if slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \n\"[]", r) }), entry) {
			return true
		}
	}
	return false
}
