package render_test

import (
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/render"
)

const environment = `
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: sylva-units}
spec: {valuesFrom: [{kind: ConfigMap, name: values}]}
`

// keysOf returns the keys that the images of a Sylva environment are verified with, each once.
func keysOf(t *testing.T, values string) (string, error) {
	t.Helper()
	images, err := render.LoadImages(t.Context(), writeFiles(t, map[string]string{
		"kustomization.yaml": "resources: [release.yaml]\nconfigMapGenerator: [{name: values, files: [values.yaml], options: {disableNameSuffixHash: true}}]",
		"release.yaml":       environment,
		"values.yaml":        values,
	}), render.Options{})
	if err != nil {
		return "", err
	}
	keys := map[string]bool{}
	for _, image := range images.Named {
		keys[image[osimage.PublicKey]] = true
	}
	return fmt.Sprint(keys), nil
}

func TestASylvaEnvironmentsImagesAreVerified(t *testing.T) {
	const own = "os_images_oci_registries: {own: {url: 'oci://registry.example.net/own', tag: '1'}}\nsylva_diskimagebuilder_images: {mine: {os_images_oci_registry: own}}\n"
	for values, want := range map[string]string{
		"{}":                                    "map[-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEcuuLszwy",
		"security: {firewall: {enabled: true}}": "map[-----BEGIN PUBLIC KEY-----",
		"security: {default_cosign_public_key: a}":                                    "map[a:true]",
		"security: {default_cosign_public_key: a, os_images: {cosign_public_key: b}}": "map[b:true]",
		"security: {os_images: {skip_signing_check: true}}":                           "map[:true]",
		own + "security: {os_images: {skip_signing_check: true}}":                     "map[:true]",
		own: "os_images_oci_registries.own has no cosign_publickey",
		"security: {os_images: {cosign_public_key: ''}}": "os_images_oci_registries.sylva has no cosign_publickey",
	} {
		keys, err := keysOf(t, values)
		if !strings.Contains(fmt.Sprint(keys, err), want) {
			t.Errorf("%s: got %s, %v", values, keys, err)
		}
	}
}

func TestOnlyTheRestOfSecurityIsIgnored(t *testing.T) {
	_, warnings, err := try(t, "capd", "cabpk", "security: {default_cosign_public_key: a, os_images: {skip_signing_check: false}}")
	if err != nil || len(warnings) > 0 {
		t.Errorf("got %v, %v", warnings, err)
	}
	_, warnings, err = try(t, "capd", "cabpk", "security: {firewall: {enabled: true}, os_image: {}}")
	contains(t, fmt.Sprint(warnings, err), "security.firewall")
	contains(t, fmt.Sprint(err), "Did you mean os_images?")
}

func TestAKeyThatCanVerifyNothingIsAnError(t *testing.T) {
	_, _, err := fleet(t, image(checksum("a"))+"    cosign_publickey: key\n", "", nil)
	contains(t, fmt.Sprint(err), "cosign_publickey cannot be verified")
}
