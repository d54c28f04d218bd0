package render_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
)

func checksum(digit string) string { return strings.Repeat(digit, 64) }

func image(sha256 string) string {
	return "os_images:\n  ubuntu:\n    sha256: " + sha256 +
		"\n    uri: https://images.example.net/ubuntu.raw\n    image-format: raw\n    os: ubuntu\n    k8s-flavor: kubeadm\n    k8s-version: 1.34.3\n"
}

// fleet renders a bare-metal site with one workload cluster, edge. Neither has an image but for what is given.
func fleet(t *testing.T, management, edge string, lock osimage.Lock) (*render.Site, []*values.Problem, error) {
	t.Helper()
	metal, _, _ := strings.Cut(string(must(os.ReadFile("testdata/sites/capm3.yaml"))), "os_images:")
	_, metal, _ = strings.Cut(metal, "cluster:\n")
	metal = "cluster:\n  k8s_version: v1.34.3\n" + strings.Replace(metal, "node_class: storage", "replicas: 1", 1)
	apart := strings.NewReplacer("://203.0.113.", "://198.51.100.", "52:54:00:00:00:", "52:54:00:00:01:", "192.0.2.", "198.18.0.", "2001:db8::", "2001:db8:2::")
	files := map[string]string{
		"values.yaml":                        management + "cluster_virtual_ip: 192.0.2.2\nos_image_server: {ephemeral: true}\n" + metal,
		"workload-clusters/edge/values.yaml": edge + "cluster_virtual_ip: 192.0.2.3\n" + apart.Replace(metal),
	}
	if lock != nil {
		files[osimage.LockFile] = string(lock.Marshal())
	}
	return render.Load(t.Context(), writeFiles(t, files), render.Options{})
}

func imageURL(t *testing.T, c *render.Cluster) any {
	return field(find(t, clusterObjects(c.Release), "MachineTemplate"), "spec", "template", "spec", "image", "url")
}

func TestAWorkloadClustersOwnImageWins(t *testing.T) {
	var units []string
	for _, management := range []string{
		image(checksum("a")),
		image(checksum("b")) + "    filename: other.raw\nproxies: {https_proxy: 'http://proxy.example.net'}\nntp: {enabled: true, servers: [a]}\ncluster_domain: other\n",
	} {
		site, warnings, err := fleet(t, management, image(checksum("c")), nil)
		if err != nil || len(warnings) > 0 {
			t.Fatal(warnings, err)
		}
		edge := site.Clusters[1]
		equal(t, "the URL", imageURL(t, edge), any("https://192.0.2.2/"+checksum("c")+"/ubuntu.raw"))
		units = append(units, asYAML(t, clusterObjects(edge.Release)...))

		info, _ := edge.Release.Unit("os-images-info")
		contains(t, asYAML(t, named(t, info.Objects, "os-images-info")), checksum("c"), "namespace: edge")
		contains(t, asYAML(t, named(t, info.Objects, "kyverno-cloned-os-images-info-capm3")), site.Management().Value("os_images", "ubuntu", "sha256").Text)
	}
	equal(t, "the workload cluster", units[1], units[0])
}

func TestAFileNameThatCannotBeServedIsAnError(t *testing.T) {
	for _, name := range []string{"build/ubuntu.raw", "..", "ubuntu.sha256sum"} {
		_, _, err := fleet(t, image(checksum("a"))+"    filename: "+name+"\n", "", nil)
		contains(t, fmt.Sprint(err), "whose filename the server cannot serve")
	}
}

func TestASchemeThatTheServerDoesNotSpeakIsAWarning(t *testing.T) {
	_, warnings, err := try(t, "capm3", "cabpk", "cluster: {control_plane: {capm3: {image_provisioning_scheme: http}}}")
	contains(t, fmt.Sprint(warnings, err), "is http, and the image server speaks https")
	_, warnings, err = try(t, "capm3", "cabpk", "cluster: {capm3: {image_provisioning_scheme: http}}")
	if err != nil || len(warnings) > 0 {
		t.Error(warnings, err)
	}
}

func TestAnInheritedImageKeepsItsLine(t *testing.T) {
	site, warnings, err := fleet(t, image(checksum("a")), "", nil)
	if err != nil {
		t.Fatal(err)
	}
	contains(t, fmt.Sprint(warnings), "takes the image ubuntu from the management cluster")
	edge, path := site.Clusters[1], values.Path{"_inherited", "os_images", "ubuntu", "sha256"}
	equal(t, "its line", edge.Values.Where(path...).String(), "values.yaml:3")
	equal(t, "the server's line", edge.Values.Where("_inherited", "image_server", "host").String(), "values.yaml:9")
	// The tree alone decides, so a plan can try one leaf at a time.
	contains(t, asYAML(t, edge.Variant(edge.Values.With(path, values.From(checksum("b"), values.Position{}, false)))...), "checksum: "+checksum("b"))
}

func TestAnOCIImageCountsOnceItIsLocked(t *testing.T) {
	const built = "sylva_diskimagebuilder_images: {ubuntu: {os_images_oci_registry: sylva}}\nsylva_base_oci_registry: oci://registry.example.net\n"
	lock := osimage.Lock{"oci://registry.example.net/sylva-elements/diskimage-builder/ubuntu:0.4.12": {
		Digest: "sha256:" + checksum("0"),
		Attributes: osimage.Image{
			"sha256": checksum("1"), "filename": "u.raw", "image-format": "raw", "os": "ubuntu", "k8s-flavor": "kubeadm", "k8s-version": "1.34.3", "note": "{{ text }}",
		},
	}}
	site, _, err := fleet(t, built, "", lock)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range site.Clusters {
		equal(t, c.Name, imageURL(t, c), any("https://192.0.2.2/"+checksum("1")+"/u.raw"))
	}
	contains(t, site.Clusters[1].Values.Where("_inherited", "os_images", "ubuntu", "sha256").String(), osimage.LockFile)

	_, _, err = fleet(t, built+"sylva_diskimagebuilder_version: 0.5.0\n", "", lock)
	contains(t, fmt.Sprint(err), "matches no image", "coppice images lock")
}

func TestAPoolsOwnChoiceOfImageWins(t *testing.T) {
	for choice, want := range map[string]string{
		"image_key: other": "name: " + osimage.GlanceName(checksum("d")),
		"image_name: mine": "name: mine",
	} {
		c := management(t, "capo", "cabpk", "os_images: {other: {uri: 'https://example.net/a', sha256: "+checksum("d")+"}}\ncluster: {control_plane: {capo: {"+choice+"}}}")
		equal(t, choice, strings.Count(asYAML(t, clusterObjects(c.Release)...), want), 1)
	}
}

func TestAnImageOnTheUsersServerIsFetchedFromThere(t *testing.T) {
	at := func(server string) *render.Cluster {
		return management(t, "capm3", "cabpk", "cluster: {capm3: {os_image_selector: null, machine_image_format: raw, "+
			"machine_image_url: '"+server+"/a.raw', machine_image_checksum: '"+server+"/a.raw.sha256sum'}}")
	}
	first := at("http://one.example.net")
	contains(t, asYAML(t, clusterObjects(first.Bootstrap)...), "url: http://one.example.net/a.raw\n", "checksum: http://one.example.net/a.raw.sha256sum\n")
	equal(t, "another scheme", pools(t, at("https://one.example.net").Release), pools(t, first.Release))
	equal(t, "another path replaces", pools(t, at("http://one.example.net/new").Release) != pools(t, first.Release), true)
}
