package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

const (
	imageServerUnit = osimage.ServerUnit
	imageServerPort = 8080
	metal3Unit      = "metal3"
	// ironicIssuer is the authority of the metal3 chart, which Ironic and its agent trust.
	ironicIssuer = "ca-issuer"
)

// ImageServerValues are the top-level values that say how OS images are fetched and served.
type ImageServerValues struct {
	Server   ImageServer `json:"os_image_server" doc:"The unit os-image-server. Only the management cluster's count."`
	ExtraCA  values.Text `json:"oci_registry_extra_ca_certs" doc:"PEM certificates of authorities to trust for OS images. Charts do not use them."`
	Insecure bool        `json:"oci_registry_insecure" doc:"Accept any certificate, and registries without TLS, for OS images. Charts do not use it."`
}

// ImageServer is the top-level os_image_server.
type ImageServer struct {
	Image        string           `json:"image" doc:"Its container image. By default the one that make image pushes to the site's registry."`
	StorageClass string           `json:"storage_class" doc:"A class of replicated volumes. By default Cinder's or Longhorn's, if that unit is on."`
	Size         string           `json:"size" doc:"The size of its volume."`
	Ephemeral    bool             `json:"ephemeral" doc:"Use no volume, and download every image again whenever the pod moves."`
	TLSSecret    string           `json:"tls_secret" doc:"A TLS Secret of your own in metal3-system. By default Ironic's authority issues one."`
	Logins       map[string]Login `json:"registry_auth" doc:"Credentials for the registries of oci:// images, by host."`

	NodesTrustRegistry bool `json:"nodes_trust_registry" doc:"Says that the nodes can pull from the site's registry, although it has no TLS or a private authority that the values do not tell them of."`
}

// Login is a registry's credentials.
type Login struct {
	Username values.Text `json:"username"`
	Password values.Text `json:"password"`
}

// serverPod is the image server as one context runs it.
type serverPod struct {
	*Catalog
	scope resolve.Scope
	// url is where hosts reach it after the pivot.
	url  *url.URL
	port int32
}

// imageServerPart gives one part of the unit os-image-server, by name.
func (c *Catalog) imageServerPart(call *resolve.Call, args []any) (string, error) {
	name, err := oneName("coppice.image-server", args)
	if err != nil {
		return "", err
	}
	if c.in.Workload {
		return "", &values.Problem{Pos: c.in.Values.Where("units", imageServerUnit, "enabled"), Message: "only the management cluster runs os-image-server", Hint: "Remove the line."}
	}
	p := c.serverPod(call.Scope)
	part, known := map[string]func() any{
		"image": p.image, "args": p.args, "env": p.env, "ports": p.ports, "probe": p.probe, "volumes": p.volumes, "mounts": p.mounts,
		"pull-secrets": p.pullSecrets, "service": p.service, "claim": p.claim, "certificate": p.certificate,
	}[name]
	if !known {
		return "", fmt.Errorf("the image server has no part %s", name)
	}
	if v := part(); v != nil {
		return call.Typed(v), nil
	}
	return resolve.Unset, nil
}

func (c *Catalog) serverPod(scope resolve.Scope) serverPod {
	server := cluster.ImageServer{
		Scheme: cmp.Or(c.Value("cluster", "capm3", "image_provisioning_scheme").AsText(), "https"),
		Host:   c.imageHost().AsText(),
	}
	// The compiler reports an address that is wrong.
	parsed, _ := url.Parse(server.URL(""))
	p := serverPod{Catalog: c, scope: scope, url: cmp.Or(parsed, &url.URL{}), port: 443}
	if port, err := strconv.ParseUint(p.url.Port(), 10, 16); err == nil {
		p.port = int32(port)
	} else if !p.secure() {
		p.port = 80
	}
	return p
}

func (p serverPod) secure() bool { return p.url.Scheme != "http" }

// names are what hosts call the server.
func (p serverPod) names() (addresses, domains []string) {
	names := []string{p.url.Hostname(), p.Values.ExternalIP, p.Value("cluster", "cluster_virtual_ip").AsText()}
	if metal3 := p.Values.Metal3; p.scope.OnKind {
		names = []string{cmp.Or(metal3.ExternalBootstrapIP, metal3.BootstrapIP, unsetBootstrapIP)}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if cluster.IsAddress(name) {
			addresses = append(addresses, name)
		} else if name != "" {
			domains = append(domains, name)
		}
	}
	return addresses, domains
}

func (p serverPod) image() any {
	image := cmp.Or(p.Values.Server.Image, cmp.Or(p.in.Registry.Pull, "registry.invalid")+"/"+osimage.ServerImage)
	p.checkPull(image)
	return image
}

func (p serverPod) args() any {
	args := []string{"images", "serve", "--in-cluster", "--dir=/images", fmt.Sprintf("--listen=:%d", imageServerPort)}
	if p.secure() {
		args = append(args, "--tls-cert=/tls/tls.crt", "--tls-key=/tls/tls.key")
	}
	if p.authorities() != "" {
		args = append(args, "--ca-file=/ca/ca.crt")
	}
	if p.Values.Insecure {
		args = append(args, "--insecure")
	}
	return args
}

func (p serverPod) env() any {
	return append(p.proxyEnv(p.scope, osimage.ServerNamespace), corev1.EnvVar{Name: "DOCKER_CONFIG", Value: "/logins"})
}

func (p serverPod) ports() any {
	port := corev1.ContainerPort{Name: "images", ContainerPort: imageServerPort, Protocol: corev1.ProtocolTCP}
	if p.scope.OnKind {
		// Docker forwards the bootstrap machine's port to that of kind's node.
		port.HostPort = p.port
	}
	return []corev1.ContainerPort{port}
}

func (p serverPod) probe() any {
	get := &corev1.HTTPGetAction{Path: osimage.HealthPath, Port: intstr.FromString("images"), Scheme: corev1.URISchemeHTTP}
	if p.secure() {
		get.Scheme = corev1.URISchemeHTTPS
	}
	return corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: 5}
}

func (p serverPod) authorities() string {
	return strings.TrimSpace(p.Values.ExtraCA.Value + "\n" + p.in.Registry.CA)
}

// logins returns the name of a Secret with the registries' credentials, or nothing if there are none.
func (p serverPod) logins() string {
	logins := p.Logins()
	if len(logins) == 0 {
		return ""
	}
	auths := fields{}
	for host, login := range logins {
		auths[host] = map[string]string{"username": login.Username.Value, "password": login.Password.Value}
	}
	config, _ := json.Marshal(fields{"auths": auths}) // maps of text always marshal
	secret := p.salt().Secret(osimage.ServerNamespace, imageServerUnit+"-logins", map[string]string{corev1.DockerConfigJsonKey: string(config)})
	secret.Object["type"] = string(corev1.SecretTypeDockerConfigJson)
	return p.need(p.scope, secret)
}

// Logins returns the credentials for OS images by host: those in the values, and that of the site's own registry.
func (c *Catalog) Logins() map[string]Login {
	logins := map[string]Login{}
	if r := c.in.Registry; r.Username != "" {
		for _, address := range []string{r.Push, r.Pull} {
			host, _, _ := strings.Cut(address, "/")
			logins[host] = Login{values.Text{Value: r.Username}, values.Text{Value: r.Password, Secret: true}}
		}
	}
	for host, login := range c.Values.Server.Logins {
		logins[host] = login
	}
	return logins
}

func (p serverPod) pullSecrets() any {
	if name := p.logins(); name != "" {
		return []corev1.LocalObjectReference{{Name: name}}
	}
	return nil
}

// storage returns the pod's volumes. Each is mounted under its name.
func (p serverPod) storage() []corev1.Volume {
	volumes := []corev1.Volume{{Name: "images", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	if class := p.storageClass(); class != "" {
		volumes[0].VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(class)}}
	}
	secret := func(volume, name string, items ...corev1.KeyToPath) {
		volumes = append(volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, Items: items}}})
	}
	if p.secure() {
		secret("tls", cmp.Or(p.Values.Server.TLSSecret, imageServerUnit+"-tls"))
	}
	if ca := p.authorities(); ca != "" {
		secret("ca", p.need(p.scope, p.salt().Secret(osimage.ServerNamespace, imageServerUnit+"-ca", map[string]string{"ca.crt": ca})))
	}
	if name := p.logins(); name != "" {
		secret("logins", name, corev1.KeyToPath{Key: corev1.DockerConfigJsonKey, Path: "config.json"})
	}
	return volumes
}

func (p serverPod) volumes() any { return p.storage() }

func (p serverPod) mounts() any {
	var mounts []corev1.VolumeMount
	for _, v := range p.storage() {
		mounts = append(mounts, corev1.VolumeMount{Name: v.Name, MountPath: "/" + v.Name, ReadOnly: v.Secret != nil})
	}
	return mounts
}

// storageClass is never the cluster's default. A volume on one node's disk would
// keep the server from starting once that node is gone, and its successor needs the server.
func (p serverPod) storageClass() string {
	switch own := p.Values.Server; {
	case p.scope.OnKind || own.Ephemeral:
		return ""
	case own.StorageClass != "":
		return own.StorageClass
	case p.replicatedClass() != "":
		return p.replicatedClass()
	}
	p.in.Problems.Warnf(p.in.Home, "Enable the unit longhorn, or set os_image_server.storage_class. To accept this, set os_image_server.ephemeral to true.",
		"the image server has no replicated storage: whenever its node is replaced it downloads every image again, and one whose source is gone is lost")
	return ""
}

// claimName changes with the class, which a claim cannot.
func claimName(class string) string { return "os-images-" + class }

func serverObject(apiVersion, kind, name string, spec any) any {
	return fields{"apiVersion": apiVersion, "kind": kind, "metadata": fields{"name": name, "namespace": osimage.ServerNamespace}, "spec": spec}
}

func (p serverPod) claim() any {
	class := p.storageClass()
	if class == "" {
		return nil
	}
	size, err := resource.ParseQuantity(p.Values.Server.Size)
	if err != nil || size.Sign() <= 0 {
		p.in.Problems.Errorf(p.in.Values.Where("os_image_server", "size"), "Write a size such as 100Gi.", "os_image_server.size is no size")
	}
	return serverObject("v1", "PersistentVolumeClaim", claimName(class), corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: &class,
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
	})
}

// service puts the server on the cluster's own address, which kube-vip holds, so it needs no load balancer.
func (p serverPod) service() any {
	if ingress := p.ingressOnAddress(); ingress != "" && !p.scope.OnKind && (p.port == 80 || p.port == 443) {
		p.in.Problems.Errorf(p.in.Values.Where("cluster", "capm3", "image_provisioning_host"),
			"Add a port such as :8443, which replaces no machine. Or give "+ingress+" an address from metallb.",
			"%s and the image server both want port %d of cluster_virtual_ip", ingress, p.port)
	}
	addresses, _ := p.names()
	return serverObject("v1", "Service", imageServerUnit, corev1.ServiceSpec{
		Selector: map[string]string{"app.kubernetes.io/name": imageServerUnit}, ExternalIPs: addresses,
		Ports: []corev1.ServicePort{{Name: p.url.Scheme, Port: p.port, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromString("images")}},
	})
}

func (p serverPod) certificate() any {
	if !p.secure() || p.Values.Server.TLSSecret != "" {
		return nil
	}
	if !p.isEnabled(metal3Unit) || p.resolver.In(p.scope, "units", metal3Unit, "helmrelease_spec", "targetNamespace").AsText() != osimage.ServerNamespace {
		p.in.Problems.Errorf(p.in.Home, "Set os_image_server.tls_secret, or set cluster.capm3.image_provisioning_scheme to http.",
			"the image server's certificate needs the unit metal3, in the namespace %s", osimage.ServerNamespace)
	}
	spec := fields{"secretName": imageServerUnit + "-tls", "commonName": imageServerUnit, "issuerRef": fields{"kind": "Issuer", "name": ironicIssuer}}
	addresses, domains := p.names()
	for key, names := range map[string][]string{"ipAddresses": addresses, "dnsNames": domains} {
		if len(names) > 0 {
			spec[key] = names
		}
	}
	return serverObject("cert-manager.io/v1", "Certificate", imageServerUnit, spec)
}
