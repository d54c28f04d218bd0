package glance

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/usage"
	"coppice.dev/coppice/internal/release"
)

// account is an entry of a clouds.yaml. Nothing is taken from this machine's own
// clouds.yaml or OS_ variables, which could lead to another project.
type account struct {
	Auth struct {
		URL               string `json:"auth_url"`
		Username          string `json:"username"`
		Password          string `json:"password"`
		UserDomainName    string `json:"user_domain_name"`
		UserDomainID      string `json:"user_domain_id"`
		ProjectName       string `json:"project_name"`
		ProjectID         string `json:"project_id"`
		ProjectDomainName string `json:"project_domain_name"`
		ProjectDomainID   string `json:"project_domain_id"`
		CredentialID      string `json:"application_credential_id"`
		CredentialSecret  string `json:"application_credential_secret"`
	} `json:"auth"`
	Region    string `json:"region_name"`
	Interface string `json:"interface"`
	Verify    *bool  `json:"verify"`
	// CA is the PEM certificate of the cloud's authority.
	CA string `json:"-"`
}

// need is an image that a cluster's machines boot from, and the cloud that they are in.
type need struct {
	cloud account
	image osimage.Image
}

// needsOf returns the images that a release's OpenStack templates name by checksum.
func needsOf(r *release.Release) ([]need, error) {
	described := usage.Of(r)
	unit, _ := r.Unit(release.ClusterUnit)
	var shared map[string]string
	if i := slices.IndexFunc(unit.Objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "OpenStackCluster" }); i >= 0 {
		shared, _, _ = unstructured.NestedStringMap(unit.Objects[i].Object, "spec", "identityRef")
	}
	var needs []need
	seen := map[[2]string]bool{}
	for _, o := range unit.Objects {
		name, _, _ := unstructured.NestedString(o.Object, "spec", "template", "spec", "image", "filter", "name")
		sha256, ours := strings.CutPrefix(name, osimage.GlanceName(""))
		identity, found, _ := unstructured.NestedStringMap(o.Object, "spec", "template", "spec", "identityRef")
		if !found {
			identity = shared
		}
		image, key := described.Images[sha256], [2]string{identity["name"], sha256}
		if o.GetKind() != "OpenStackMachineTemplate" || !ours || image == nil || seen[key] {
			continue
		}
		seen[key] = true
		sources := slices.Concat(image.Sources, image.SecretSources)
		if len(sources) == 0 || sources[0][osimage.Format] == "" {
			return nil, fmt.Errorf("the image %s needs a uri and an image-format in os_images", osimage.Short(sha256))
		}
		cloud, err := cloudOf(unit, identity["name"], identity["cloudName"])
		if err != nil {
			return nil, err
		}
		needs = append(needs, need{cloud: cloud, image: sources[0]})
	}
	return needs, nil
}

func cloudOf(unit release.Unit, secret, name string) (account, error) {
	i := slices.IndexFunc(unit.Secrets, func(s release.Secret) bool { return s.Object.GetName() == secret })
	if i < 0 {
		return account{}, fmt.Errorf("the site does not hold the credentials of the Secret %s: give that pool's identity_ref_secret a clouds_yaml", secret)
	}
	decode := func(key string) []byte {
		encoded, _, _ := unstructured.NestedString(unit.Secrets[i].Object.Object, "data", key)
		content, _ := base64.StdEncoding.DecodeString(encoded) // rendering has encoded it
		return content
	}
	var file struct {
		Clouds map[string]account `json:"clouds"`
	}
	if yaml.Unmarshal(decode("clouds.yaml"), &file) != nil {
		return account{}, errors.New("cluster.capo.clouds_yaml is not laid out as a clouds.yaml")
	}
	cloud := file.Clouds[name]
	cloud.CA = string(decode("cacert"))
	return cloud, nil
}

// connect logs in, and finds the image service.
func connect(ctx context.Context, cloud account) (*service, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: cloud.Verify != nil && !*cloud.Verify} // the cloud's own setting
	if cloud.CA != "" {
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM([]byte(cloud.CA)) {
			return nil, errors.New("cluster.capo.cacert holds no PEM certificate")
		}
	}
	provider, err := config.NewProviderClient(ctx, cloud.login(), config.WithTLSConfig(secure))
	if gophercloud.ResponseCodeIs(err, http.StatusUnauthorized) {
		return nil, errors.New("OpenStack refuses the credentials: check cluster.capo.clouds_yaml")
	} else if err != nil {
		return nil, fmt.Errorf("cannot log in to OpenStack: %w", err)
	}
	client, err := openstack.NewImageV2(provider, gophercloud.EndpointOpts{Region: cloud.Region, Availability: gophercloud.Availability(strings.TrimSuffix(cloud.Interface, "URL"))})
	if err != nil {
		return nil, fmt.Errorf("cannot find Glance: check region_name in cluster.capo.clouds_yaml: %w", err)
	}
	token, _ := provider.GetAuthResult().(tokens.CreateResult)
	project, err := token.ExtractProject()
	if err != nil || project == nil {
		return nil, errors.New("the credentials in cluster.capo.clouds_yaml lead to no project")
	}
	return &service{client: client, project: project.ID}, nil
}

func (c account) login() gophercloud.AuthOptions {
	a := c.Auth
	// A token may run out during a long upload.
	login := gophercloud.AuthOptions{IdentityEndpoint: a.URL, AllowReauth: true}
	if a.CredentialID != "" {
		login.ApplicationCredentialID, login.ApplicationCredentialSecret = a.CredentialID, a.CredentialSecret
		return login
	}
	login.Username, login.Password = a.Username, a.Password
	if login.DomainID = a.UserDomainID; a.UserDomainID == "" {
		login.DomainName = a.UserDomainName
	}
	switch {
	case a.ProjectID != "":
		login.Scope = &gophercloud.AuthScope{ProjectID: a.ProjectID}
	case a.ProjectDomainID != "":
		login.Scope = &gophercloud.AuthScope{ProjectName: a.ProjectName, DomainID: a.ProjectDomainID}
	default:
		login.Scope = &gophercloud.AuthScope{ProjectName: a.ProjectName, DomainName: cmp.Or(a.ProjectDomainName, a.UserDomainName)}
	}
	return login
}
