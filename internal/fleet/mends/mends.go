// Package mends lists the faults of earlier coppices for which this one replaces
// machines, and how to tell each from what a machine was made from.
package mends

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// All returns the mends. Each change of the rendering that replaces a machine needs one.
func All() []plan.Mend {
	mend := func(applies func(made, now rollout.Fields) bool, reason string) plan.Mend {
		return plan.Mend{Applies: applies, Reason: "this version of coppice " + reason}
	}
	return []plan.Mend{
		mend(lengthensLease, "has kube-vip keep the API's address for 10 seconds without the API server, where it gave it up after 3"),
		mend(gains("config.yaml.d/node-name.yaml"), "has RKE2 name each Node after its machine, where a node's commands could address a name that it did not have"),
		mend(gains("coppice-bonds.rules", "DEVTYPE=bond"), "has bonds monitor their links, without which they never fail over"),
		mend(gains("so Longhorn gets none"), "formats a disk for Longhorn only once it has read it, where it took one that it could not read for a blank one"),
		mend(renamesImage, "tells OS images apart by their whole URLs when the checksum is a URL too, where a new build could miss the machines"),
		mend(exemptsMore, "exempts the cluster's own addresses from the nodes' proxy, where nodes reached their API through it"),
		mend(gains("secret-proxy.env"), "lets only root read the proxy's password on a node, where every account could"),
		mend(hidesCredentials, "gives machines their passwords and private keys through a Secret, where the release and the templates showed them"),
		mend(saltsNames, "keys the names of Secrets with a salt, where a name let anyone test guesses of a password"),
		mend(keepsText, "passes a value such as 0640, 012345 or no through a template as it is written, where it became a number or a boolean"),
	}
}

// gains tells a mend by any of some texts that only mended machines are made with.
func gains(texts ...string) func(made, now rollout.Fields) bool {
	return func(made, now rollout.Fields) bool {
		was, is := fmt.Sprint(made), fmt.Sprint(now)
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(is, text) && !strings.Contains(was, text) })
	}
}

func lengthensLease(made, now rollout.Fields) bool {
	// With a BGP password the manifest is in a Secret, whose name follows its content.
	return gains("vip_leaseduration")(made, now) || anyFile(made, now, func(was, is file) bool {
		return strings.HasSuffix(is.path, "/kube-vip.yaml") && was.secret != is.secret
	})
}

func renamesImage(made, now rollout.Fields) bool {
	const name, checksum = "Metal3MachineTemplate.metadata.name", "Metal3MachineTemplate.spec.template.spec.image.checksum"
	return made[name] != now[name] && strings.Contains(fmt.Sprint(now[checksum]), "://")
}

var noProxy = regexp.MustCompile(`(?:NO_PROXY=|\.noProxy:)"?([^\s"]+)`)

func exemptsMore(made, now rollout.Fields) bool {
	exempt := func(fields rollout.Fields) []string {
		var entries []string
		for _, list := range noProxy.FindAllStringSubmatch(fmt.Sprint(fields), -1) {
			entries = append(entries, strings.Split(strings.TrimRight(list[1], "]"), ",")...)
		}
		return entries
	}
	was := exempt(made)
	if len(was) > 0 && slices.ContainsFunc(exempt(now), func(entry string) bool { return !slices.Contains(was, entry) }) {
		return true
	}
	// With a proxy's password, RKE2 has the list in a Secret.
	return anyFile(made, now, func(was, is file) bool {
		return strings.HasPrefix(is.path, "/etc/default/rke2-") && was.secret != "" && was.secret != is.secret && !release.IsStandIn(is.secret)
	})
}

var nodeSecret = regexp.MustCompile(`[\w.-]+-node-[0-9a-f]{10}\b`)

// saltsNames looks for a Secret that was named by a hash, although the values have no salt.
func saltsNames(made, now rollout.Fields) bool {
	was, is := nodeSecret.FindAllString(fmt.Sprint(made), -1), nodeSecret.FindAllString(fmt.Sprint(now), -1)
	return slices.ContainsFunc(is, release.IsStandIn) && slices.ContainsFunc(was, func(name string) bool { return !slices.Contains(is, name) })
}

// password is a key of cloud-init's users.
var password = regexp.MustCompile(`\b(hashed_|plain_text_)?passwd:`)

func hidesCredentials(made, now rollout.Fields) bool {
	inline := func(fields rollout.Fields) bool { return password.MatchString(fmt.Sprint(fields)) }
	return inline(made) && !inline(now) || gains("passwords")(made, now) ||
		anyFile(made, now, func(was, is file) bool { return was.secret == "" && is.secret != "" })
}

var word = regexp.MustCompile(`[\w.+]+`)

// keepsText looks for a new word whose reading as YAML has gone.
func keepsText(made, now rollout.Fields) bool {
	for path, value := range now {
		was, is := countWords(made[path]), countWords(value)
		for text := range is {
			var reading any
			if is[text] <= was[text] || yaml.Unmarshal([]byte(text), &reading) != nil {
				continue
			}
			// A file's mode was given a leading zero.
			old := fmt.Sprint(reading)
			if is[old] < was[old] || is["0"+old] < was["0"+old] {
				return true
			}
		}
	}
	return false
}

func countWords(value any) map[string]int {
	counts := map[string]int{}
	for _, text := range word.FindAllString(fmt.Sprint(value), -1) {
		counts[text]++
	}
	return counts
}
