package admission

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"net/url"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// FetchLabel marks the sources that the real source-controller may fetch. It
// watches no others, so a source that escapes admission is never contacted.
const FetchLabel = "sandbox.coppice.dev/fetch"

func unmarkSource(source, _ *unstructured.Unstructured) error {
	unstructured.RemoveNestedField(source.Object, "metadata", "labels", FetchLabel)
	return nil
}

func markLoopbackSource(source, old *unstructured.Unstructured) error {
	if address, _, _ := unstructured.NestedString(source.Object, "spec", "url"); !onLoopback(address) {
		return unmarkSource(source, old)
	}
	return markFetched(source)
}

// markOwnRepository leaves every other repository simulated, even on loopback: one could redirect Flux elsewhere.
func (r Rules) markOwnRepository(source, old *unstructured.Unstructured) error {
	if address, _, _ := unstructured.NestedString(source.Object, "spec", "url"); address == "" || address != r.GitURL {
		return unmarkSource(source, old)
	}
	return markFetched(source)
}

func markFetched(source *unstructured.Unstructured) error {
	spec, _ := source.Object["spec"].(map[string]any)
	for _, field := range []string{"serviceAccountName", "proxySecretRef", "verify", "recurseSubmodules"} {
		if _, set := spec[field]; set {
			return fmt.Errorf("remove spec.%s: the sandbox pulls from loopback, and contacts nothing else", field)
		}
	}
	if provider, set := spec["provider"]; set && provider != "generic" {
		return errors.New("remove spec.provider: the sandbox contacts no cloud")
	}
	return unstructured.SetNestedField(source.Object, "true", "metadata", "labels", FetchLabel)
}

func onLoopback(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User != nil {
		return false
	}
	ip, err := netip.ParseAddr(parsed.Hostname())
	return (err == nil && ip.IsLoopback()) || (parsed.Hostname() == "localhost" && parsed.Port() != "")
}

func confineKustomization(kustomization, _ *unstructured.Unstructured) error {
	if _, set, _ := unstructured.NestedFieldNoCopy(kustomization.Object, "spec", "kubeConfig", "configMapRef"); set {
		return errors.New("use spec.kubeConfig.secretRef: with configMapRef, Flux would contact a cloud, which the sandbox never does")
	}
	// Decryption may call a key service, and made-up content needs none.
	unstructured.RemoveNestedField(kustomization.Object, "spec", "decryption")
	return nil
}

// confineKubeconfigs points a kubeconfig for a cluster's virtual address at its
// API server, and replaces every other that leads out of the sandbox.
// Doing so in the Secret covers all its readers, whichever is created first.
func (r Rules) confineKubeconfigs(secret, _ *unstructured.Unstructured) error {
	data, _ := secret.Object["data"].(map[string]any)
	for key, value := range data {
		encoded, _ := value.(string)
		content, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(bytes.TrimSpace(content)) == 0 {
			continue
		}
		config, err := clientcmd.Load(content)
		if err != nil || !r.leadsOut(config) {
			continue
		}
		for _, cluster := range config.Clusters {
			cluster.Server = cmp.Or(r.Locate(secret.GetNamespace(), cluster.Server), cluster.Server)
		}
		if r.leadsOut(config) {
			config = &clientcmdapi.Config{
				Clusters:       map[string]*clientcmdapi.Cluster{"outside": {Server: r.DeadEnd}},
				Contexts:       map[string]*clientcmdapi.Context{"outside": {Cluster: "outside"}},
				CurrentContext: "outside",
			}
		}
		if content, err = clientcmd.Write(*config); err != nil {
			return err
		}
		data[key] = base64.StdEncoding.EncodeToString(content)
	}
	return nil
}

func (r Rules) leadsOut(config *clientcmdapi.Config) bool {
	for _, cluster := range config.Clusters {
		if cluster.ProxyURL != "" || !r.IsOwnServer(cluster.Server) {
			return true
		}
	}
	for _, user := range config.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return true
		}
	}
	return false
}
