package baremetal

import (
	"net/url"
	"strings"
	"sync"
)

// Servers are the simulated machines behind the BMCs. They outlive the hosts that describe them.
// The zero value is ready to use, and has a server at every address.
type Servers struct {
	mu    sync.Mutex
	byBMC map[string]*server
}

type server struct {
	// hardware is nil until the first inspection.
	hardware *hardware
	// disks has what each disk holds, by the name under which it was written.
	disks map[string]string
	// provided is set once Ironic has made the node available, which is when it cleans. An inspection undoes that.
	provided bool
}

// with calls use with the server that a BMC's address leads to, whichever driver the address names.
func (s *Servers) with(bmc string, use func(*server)) {
	if u, err := url.Parse(bmc); err == nil && u.Host != "" {
		bmc = u.Host + strings.TrimRight(u.Path, "/")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byBMC == nil {
		s.byBMC = map[string]*server{}
	}
	if s.byBMC[bmc] == nil {
		s.byBMC[bmc] = &server{disks: map[string]string{}}
	}
	use(s.byBMC[bmc])
}

// Write puts content on a disk of a server, such as /dev/sdb.
func (s *Servers) Write(bmc, device, content string) {
	s.with(bmc, func(server *server) { server.disks[device] = content })
}

// Read returns what a disk holds. A clean one holds nothing.
func (s *Servers) Read(bmc, device string) (content string) {
	s.with(bmc, func(server *server) { content = server.disks[device] })
	return content
}

// inspect returns a server's hardware, which is built when it is first looked at.
func (s *Servers) inspect(host *Host, build func() *hardware) (found *hardware) {
	s.with(host.Spec.BMC.Address, func(server *server) {
		if server.hardware == nil {
			server.hardware = build()
		}
		found, server.provided = server.hardware, false
	})
	return found
}

// deploy writes an image to a host's root disk. The operator leaves an inspected node manageable
// until it has an image, so the first cleaning is here, by the mode that the host has by now.
func (s *Servers) deploy(host *Host) {
	s.with(host.Spec.BMC.Address, func(server *server) {
		if !server.provided {
			server.provide(host)
		}
		server.disks[host.Spec.rootDisk()] = "image " + host.Spec.Image.URL
	})
}

// undeploy makes a host available again.
func (s *Servers) undeploy(host *Host) {
	s.with(host.Spec.BMC.Address, func(server *server) { server.provide(host) })
}

func (s *server) provide(host *Host) {
	s.provided = true
	if host.Spec.CleaningMode != "disabled" {
		clear(s.disks)
	}
}
