package metal3

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// A host's disks reach its node as two annotations, which become metadata.
const (
	mountsAnnotation = release.LonghornMountsAnnotation
	disksAnnotation  = release.LonghornDisksAnnotation

	diskDir    = "/var/longhorn/disks/"
	diskScript = cluster.StateDir + "/longhorn.sh"
)

// blkid exits with 2 for a device that holds nothing it knows, and also for one that it cannot read. So it
// judges a copy of the disk's two ends too, where the signatures are. It does not know the signature of
// Longhorn's block disks. Zeros cannot be the test: cleaning removes signatures, and leaves the rest.
//
// The node's commands go on after one has failed. A path with no disk on it would put replicas on the root disk.
const diskScriptText = `# mount DEVICE=PATH...  formats each disk that is blank, and mounts it.
# announce KUBECTL NODE [DISKS]  tells Longhorn of them, if all are mounted.
blank() {
  blkid -p "$1" > /dev/null
  [ $? = 2 ] && head -c 8M "$1" > "$0.ends" && tail -c 8M "$1" >> "$0.ends" || return 1
  blkid -p "$0.ends" > /dev/null
  [ $? = 2 ] && [ "$(head -c 8 "$0.ends" | tr -d '\0')" != SPDKBLOB ]
}
action=$1; shift
if [ "$action" = mount ]; then
  trap 'rm -f "$0.ends"' EXIT
  for disk; do
    device=${disk%%=*} path=${disk#*=}
    [ -b "$device" ] || { echo "no disk $device" >&2; exit 1; }
    if blank "$device"; then mkfs.ext4 -q "$device" || exit; fi
    mkdir -p "$path" && mount "$device" "$path" || exit
    echo "UUID=$(blkid -p -s UUID -o value "$device") $path auto defaults,nofail 0 2" >> /etc/fstab
  done
  touch "$0.mounted"
elif [ -n "$3" ]; then
  [ -e "$0.mounted" ] || { echo "not every disk is mounted, so Longhorn gets none" >&2; exit 1; }
  for try in $(seq 60); do
    $1 annotate --overwrite node "$2" "node.longhorn.io/default-disks-config=$(echo "$3" | base64 -d)" &&
      $1 label --overwrite node "$2" node.longhorn.io/create-default-disk=config && exit
    sleep 5
  done
  exit 1
fi
`

func diskMetadata() []entry {
	return []entry{
		{Key: "longhorn_disks", Object: "baremetalhost", Annotation: disksAnnotation},
		{Key: "longhorn_mounts", Object: "baremetalhost", Annotation: mountsAnnotation},
	}
}

// prepareDisks is the same for every node, so that a host's first disk replaces no machine.
func prepareDisks(n *cluster.Node) {
	n.OwnFiles = append(n.OwnFiles, cluster.File{Path: diskScript, Content: values.Text{Value: diskScriptText}})
	n.Setup = append(n.Setup, "sh "+diskScript+" mount {{ ds.meta_data.longhorn_mounts }}")
	n.WithKubectl = append(n.WithKubectl, "sh "+diskScript+` announce "$kubectl" `+n.Name+" {{ ds.meta_data.longhorn_disks }}")
}

// diskName holds nothing that YAML or the shell would read.
var diskName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_.:-]*[A-Za-z0-9])?$`)

func diskAnnotations(b *cluster.Build, at cluster.Place, host cluster.Host) map[string]string {
	if len(host.Disks) == 0 {
		return map[string]string{}
	}
	if enabled := b.Spec.Longhorn; enabled != nil && !*enabled {
		at.At("longhorn_disk_config").Warnf("", "is ignored: cluster.enable_longhorn is false")
		return map[string]string{}
	}
	var mounts []string
	disks := slices.Clone(host.Disks)
	for i := range disks {
		d, at := &disks[i], at.At("longhorn_disk_config").Item(i)
		switch {
		case slices.ContainsFunc(disks[:i], func(other cluster.LonghornDisk) bool { return other.Path == d.Path }):
			at.At("path").Rejectf("Keep one of them.", "is listed twice")
		case (d.ForcePath || d.Type == "block") && d.Path != "":
		case deviceOf(*d) == "":
			at.At("path").Rejectf("Write "+diskDir+"sdb for /dev/sdb, with _ for a / in disk/by-path/. Or set forcePath.", "names no disk")
		default:
			mounts = append(mounts, deviceOf(*d)+"="+d.Path)
		}
		at.At("storageReserved").CheckBetween(d.Reserved, 0, math.MaxInt64)
		for n, tag := range d.Tags {
			if len(validation.IsQualifiedName(tag)) > 0 {
				at.At("tags").Item(n).Unworkablef("Use letters, digits, dots, dashes and underscores.", "is not a valid tag, so Longhorn would take none of the host's disks")
			}
		}
		if d.Type != "" {
			at.At("diskType").Choose(d.Type, "filesystem", "block")
		}
		if d.ForcePath = false; d.AllowScheduling == nil {
			d.AllowScheduling = new(true)
		}
	}
	checkDevices(at.At("longhorn_disk_config"), host)
	text, _ := json.Marshal(disks) // plain structs always marshal
	return map[string]string{mountsAnnotation: strings.Join(mounts, " "), disksAnnotation: base64.StdEncoding.EncodeToString(text)}
}
