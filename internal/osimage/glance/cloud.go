package glance

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/redact"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/transfer"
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
	Verify    bool   `json:"verify"`
	// CA is the PEM certificate of the cloud's authority.
	CA string `json:"-"`
}

// accountOf returns the credentials with which the provider looks for a pool's image.
func accountOf(r *release.Release, n need) (account, error) {
	unit, _ := r.Unit(release.ClusterUnit)
	secret := n.identity["name"]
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
		Clouds map[string]json.RawMessage `json:"clouds"`
	}
	cloud := account{Verify: true}
	if yaml.Unmarshal(decode("clouds.yaml"), &file) != nil || json.Unmarshal(file.Clouds[n.identity["cloudName"]], &cloud) != nil {
		return account{}, errors.New("cluster.capo.clouds_yaml is not laid out as a clouds.yaml")
	}
	cloud.CA = string(decode("cacert"))
	return cloud, nil
}

// connect logs in, and finds the image service.
func connect(ctx context.Context, cloud account) (*service, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: !cloud.Verify} // the cloud's own setting
	if cloud.CA != "" {
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM([]byte(cloud.CA)) {
			return nil, errors.New("cluster.capo.cacert holds no PEM certificate")
		}
	}
	provider, err := config.NewProviderClient(ctx, cloud.login(), config.WithHTTPClient(http.Client{Transport: patient{transfer.Base(secure)}}))
	if gophercloud.ResponseCodeIs(err, http.StatusUnauthorized) {
		return nil, errors.New("OpenStack refuses the credentials: check cluster.capo.clouds_yaml")
	} else if err != nil {
		return nil, fmt.Errorf("cannot log in to OpenStack: %w", cloud.describe(err))
	}
	client, err := openstack.NewImageV2(provider, gophercloud.EndpointOpts{Region: cloud.Region, Availability: gophercloud.Availability(strings.TrimSuffix(cloud.Interface, "URL"))})
	if err != nil {
		return nil, fmt.Errorf("cannot find Glance: check region_name in cluster.capo.clouds_yaml: %w", cloud.describe(err))
	}
	token, _ := provider.GetAuthResult().(tokens.CreateResult)
	project, err := token.ExtractProject()
	if err != nil || project == nil {
		return nil, errors.New("the credentials in cluster.capo.clouds_yaml lead to no project")
	}
	return &service{client: client, account: cloud, project: project.ID}, nil
}

// patient repeats what a busy cloud refuses, and gives an upload the time to be stored.
type patient struct{ next http.RoundTripper }

func (t patient) RoundTrip(request *http.Request) (*http.Response, error) {
	// Of all these requests, only the one that creates an image does something else the second time.
	through := transfer.Transport{Next: t.next, Harmless: func(r *http.Request) bool { return !strings.HasSuffix(r.URL.Path, "/images") }}
	if request.Method == http.MethodPut {
		through.Patience = storing
	}
	return through.RoundTrip(request)
}

// describe puts an error of the client library on one line, without the
// account's settings, which are all secret. The result does not wrap the original.
func (c account) describe(err error) error {
	text := err.Error()
	if refusal, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		text = fmt.Sprintf("the cloud answers %d %s: %s", refusal.Actual, http.StatusText(refusal.Actual), refusal.Body)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		text = failure.Err.Error()
	}
	// A server may repeat what it was sent.
	a := c.Auth
	text = redact.New(a.URL, a.Username, a.Password, a.UserDomainName, a.UserDomainID, a.ProjectName, a.ProjectID,
		a.ProjectDomainName, a.ProjectDomainID, a.CredentialID, a.CredentialSecret, c.Region).Text(text)
	text = fmt.Sprintf("%.400s", strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ":"))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		text += ". Set cluster.capo.cacert to the certificate of its authority"
	}
	return errors.New(text)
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
