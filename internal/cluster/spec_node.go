package cluster

import "coppice.dev/coppice/internal/values"

// NodeMarks are what a Node registers with. Changing them replaces its machine.
type NodeMarks struct {
	Labels      map[string]string `json:"nodeLabels"`
	Annotations map[string]string `json:"nodeAnnotations"`
	Taints      map[string]string `json:"nodeTaints" doc:"By key, each as VALUE:EFFECT or as EFFECT."`
}

// NodeClass is settings that pools share by name, whatever the providers.
type NodeClass struct {
	NodeMarks
	KubeletArgs map[string]string `json:"kubelet_extra_args" doc:"They win over the cluster's, and a pool's own win over them."`
	Commands    Commands          `json:"additional_commands" doc:"They run after the cluster's, and before a pool's own."`
}

// RKE2Spec is what only RKE2 takes.
type RKE2Spec struct {
	NodeMarks
	UserData struct {
		Config *values.Node `json:"config" doc:"More of cloud-init's configuration, such as users."`
		Strict bool         `json:"strict" doc:"Have the provider treat warnings about it as errors."`
	} `json:"additionalUserData"`
}

// CK8sSpec is what only Canonical Kubernetes takes.
type CK8sSpec struct {
	Users *values.Node `json:"users" doc:"Accounts to create, as cloud-init takes them."`
}

// ImageChoice chooses among os_images.
type ImageChoice struct {
	ImageKey      string            `json:"image_key" doc:"A key of os_images or sylva_diskimagebuilder_images."`
	ImageSelector map[string]string `json:"os_image_selector" doc:"Regular expressions that the attributes of exactly one image match."`
}

// ContainerImages are the images of static pods.
type ContainerImages struct {
	KubeVIP struct {
		Repository string `json:"repository"`
		Tag        string `json:"tag"`
	} `json:"kube_vip"`
}

// KubeVIPSpec is how the API's address is announced.
type KubeVIPSpec struct {
	BGP *struct {
		AS              int64       `json:"bgp_as" doc:"The nodes' AS number."`
		Peers           values.Text `json:"bgp_peers" doc:"ADDRESS:AS:PASSWORD:MULTIHOP for each peer, separated by commas."`
		RouterID        string      `json:"bgp_routerid"`
		RouterInterface string      `json:"bgp_routerinterface" doc:"The interface whose address is the router ID."`
		SourceInterface string      `json:"bgp_sourceif"`
		SourceIP        string      `json:"bgp_sourceip"`
		Prefix          int         `json:"vip_cidr" doc:"The prefix length to announce."`
	} `json:"bgp_lbs" doc:"Announce it with BGP, and not with ARP."`
}

// AuditPolicy is the API server's audit policy.
type AuditPolicy struct {
	OmitStages []string    `json:"omitStages"`
	Rules      []AuditRule `json:"rules" doc:"The first rule that matches a request decides."`
}

// AuditRule is one rule of an AuditPolicy.
type AuditRule struct {
	Level             string   `json:"level" doc:"None, Metadata, Request or RequestResponse."`
	Users             []string `json:"users,omitempty"`
	UserGroups        []string `json:"userGroups,omitempty"`
	Verbs             []string `json:"verbs,omitempty"`
	Namespaces        []string `json:"namespaces,omitempty"`
	NonResourceURLs   []string `json:"nonResourceURLs,omitempty"`
	OmitStages        []string `json:"omitStages,omitempty"`
	OmitManagedFields *bool    `json:"omitManagedFields,omitempty"`
	Resources         []struct {
		Group      string   `json:"group"`
		Resources  []string `json:"resources,omitempty"`
		Names      []string `json:"resourceNames,omitempty"`
		SylvaNames []string `json:"resources_name,omitempty" doc:"Sylva's spelling of resourceNames."`
	} `json:"resources,omitempty"`
}
