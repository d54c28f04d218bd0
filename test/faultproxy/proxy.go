// Package faultproxy stands between a command and its API servers and registry,
// on loopback, and makes requests fail. A Policy says which, and how.
package faultproxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Fault is what happens to a request. The zero Fault lets it through.
type Fault struct {
	// Delay comes before anything else.
	Delay time.Duration
	// Status, unless it is zero, is the reply in place of the server's.
	Status int
	// Late lets the request reach the server before Status is sent.
	Late bool
	// Cut lets the request reach the server, and drops its reply and every
	// later request. To the servers, the command has been killed.
	Cut bool
}

// Policy decides on each request, one at a time.
type Policy func(*Request) Fault

// First is the Policy that gives the first fault of several.
func First(policies ...Policy) Policy {
	return func(r *Request) Fault {
		for _, policy := range policies {
			if fault := policy(r); fault != (Fault{}) {
				return fault
			}
		}
		return Fault{}
	}
}

// Proxy puts any number of servers under one Policy. The zero Proxy lets everything through.
type Proxy struct {
	mu     sync.Mutex
	policy Policy
	cut    chan *Request
	// dead is set from a cut until the next Begin.
	dead bool

	frontsMu sync.Mutex
	// fronts holds a listener for each server, by the server's URL.
	fronts map[string]*httptest.Server
}

// Begin starts a run of a command. The channel gets the request that the run is cut at, once the server has answered it.
func (p *Proxy) Begin(policy Policy) <-chan *Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.policy, p.cut, p.dead = policy, make(chan *Request, 1), false
	return p.cut
}

// IsCut reports whether the current run is cut.
func (p *Proxy) IsCut() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dead
}

// judge applies the policy, unless the run is cut already.
func (p *Proxy) judge(r *Request) (fault Fault, cut chan<- *Request, alive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead || p.policy == nil {
		return Fault{}, nil, !p.dead
	}
	fault = p.policy(r)
	p.dead = fault.Cut
	return fault, p.cut, true
}

// ErrCut is what Do returns in a run that is cut.
var ErrCut = errors.New("the run is cut")

// Do treats a change that is no HTTP request, such as creating a cluster, as a write. It can only be cut.
func (p *Proxy) Do(what string, change func() error) error {
	r := &Request{Server: Host, Method: http.MethodPost, Path: what}
	fault, cut, alive := p.judge(r)
	if !alive {
		return ErrCut
	}
	err := change()
	if fault.Cut {
		cut <- r
		return cmp.Or(err, ErrCut)
	}
	return err
}

// Registry returns the address of a proxy for a registry that speaks plain HTTP.
func (p *Proxy) Registry(address string) string {
	return p.front(Registry, &url.URL{Scheme: "http", Host: address}, &http.Transport{}, nil).Listener.Addr().String()
}

// API returns a kubeconfig that differs only in leading through the proxy.
// serving must be signed by the cluster's authority, as must a client's certificate.
func (p *Proxy) API(name string, kubeconfig []byte, serving tls.Certificate) ([]byte, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(config.CAData)
	front := p.front(name, server, transport, &tls.Config{
		Certificates: []tls.Certificate{serving}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13,
	})
	return bytes.ReplaceAll(kubeconfig, []byte(config.Host), []byte(front.URL)), nil
}

// Close stops listening.
func (p *Proxy) Close() {
	p.frontsMu.Lock()
	defer p.frontsMu.Unlock()
	for _, front := range p.fronts {
		front.CloseClientConnections()
		front.Close()
	}
}

func (p *Proxy) front(name string, server *url.URL, transport http.RoundTripper, secure *tls.Config) *httptest.Server {
	p.frontsMu.Lock()
	defer p.frontsMu.Unlock()
	if front := p.fronts[server.String()]; front != nil {
		return front
	}
	quiet := log.New(io.Discard, "", 0)
	front := httptest.NewUnstartedServer(p.handler(name, &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(server) },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		// A server that is down must look down, and not like a gateway's error.
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { hangUp(w) },
	}))
	front.Config.ErrorLog = quiet
	if front.TLS = secure; secure != nil {
		front.StartTLS()
	} else {
		front.Start()
	}
	if p.fronts == nil {
		p.fronts = map[string]*httptest.Server{}
	}
	p.fronts[server.String()] = front
	return front
}

func (p *Proxy) handler(name string, server http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, in *http.Request) {
		body, err := io.ReadAll(in.Body)
		if err != nil {
			hangUp(w)
			return
		}
		in.Body = io.NopCloser(bytes.NewReader(body))
		r := &Request{Server: name, Method: in.Method, Path: in.URL.Path, Query: in.URL.Query(), Body: body}
		fault, cut, alive := p.judge(r)
		if !alive {
			hangUp(w)
			return
		}
		time.Sleep(fault.Delay)
		if fault.Cut || fault.Late {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(in.Context()), time.Minute)
			defer cancel()
			server.ServeHTTP(httptest.NewRecorder(), in.WithContext(ctx))
		}
		switch {
		case fault.Cut:
			cut <- r
			hangUp(w)
		case fault.Status != 0:
			refuse(w, fault.Status)
		default:
			server.ServeHTTP(w, in)
		}
	}
}

func hangUp(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.Close()
	}
}

// refuse answers as an API server does. A registry's clients go by the code alone.
func refuse(w http.ResponseWriter, status int) {
	reason := strings.ReplaceAll(http.StatusText(status), " ", "")
	switch status {
	case http.StatusInternalServerError:
		reason = "InternalError"
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %[1]d, "reason": %[2]q, "message": "injected %[1]d"}`, status, reason)
}
