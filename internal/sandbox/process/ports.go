package process

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
)

// A port is chosen some time before its process binds it. This range lies
// below the kernel's ephemeral ports, so no outgoing connection takes it meanwhile.
const firstPort, portCount = 12000, 18000

// Ports hands out addresses on loopback, each of them once.
type Ports struct {
	taken sync.Map
}

// Next returns an address that nothing listens on.
func (p *Ports) Next() (netip.AddrPort, error) {
	for range 100 {
		address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(firstPort+rand.IntN(portCount)))
		if _, taken := p.taken.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address.String()); err == nil {
			return address, listener.Close()
		}
	}
	return netip.AddrPort{}, errors.New("found no free port on 127.0.0.1")
}
