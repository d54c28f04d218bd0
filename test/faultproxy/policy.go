package faultproxy

import (
	"math/rand/v2"
	"net/http"
	"time"
)

// Ratchet cuts each run of a command at its first write that no earlier run
// has made. Running the command until it ends so cuts it at every write in turn.
type Ratchet struct {
	// Choose is given each new write and its number, and says whether to cut there. Nil cuts at all.
	Choose func(n int, r *Request) bool
	// Writes counts the distinct writes, and Cuts those that were cut.
	Writes, Cuts int
	seen         map[string]bool
}

// Judge is the ratchet's Policy.
func (c *Ratchet) Judge(r *Request) Fault {
	if !r.Writes() {
		return Fault{}
	}
	write := r.String() + "\n" + r.content()
	if c.seen[write] {
		return Fault{}
	}
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	c.seen[write] = true
	if c.Writes++; c.Choose != nil && !c.Choose(c.Writes, r) {
		return Fault{}
	}
	c.Cuts++
	return Fault{Cut: true}
}

// Noise makes a share of the requests fail or drag, as an overloaded server does.
type Noise struct {
	// Injected counts the faults by their status. That of a slow reply is 0.
	Injected map[int]int
	rand     *rand.Rand
	// spared holds the requests that have just failed. Their next try goes
	// through, so that no run of bad luck outlasts a bounded retry.
	spared map[string]bool
}

// One request in so many gets a fault. Most requests are reads that poll.
const readOdds, writeOdds = 60, 12

// NewNoise returns a seeded Noise. Which request meets which fault still depends on their order.
func NewNoise(seed uint64) *Noise {
	return &Noise{Injected: map[int]int{}, rand: rand.New(rand.NewPCG(seed, 0)), spared: map[string]bool{}}
}

// Judge is the noise's Policy.
func (n *Noise) Judge(r *Request) Fault {
	key, odds := r.Server+r.Method+r.Path, readOdds
	if r.Writes() {
		odds = writeOdds
	}
	if n.spared[key] || r.Server == Host || n.rand.IntN(odds) > 0 {
		delete(n.spared, key)
		return Fault{}
	}
	faults := []Fault{
		{Status: http.StatusTooManyRequests},
		{Status: http.StatusInternalServerError},
		{Status: http.StatusServiceUnavailable},
		{Delay: 300 * time.Millisecond},
	}
	if r.Writes() {
		// The write is stored, and its author is told that it failed.
		faults = append(faults, Fault{Status: http.StatusGatewayTimeout, Late: true})
	}
	if !r.Reads() && r.Server != Registry {
		faults = append(faults, Fault{Status: http.StatusConflict})
	}
	fault := faults[n.rand.IntN(len(faults))]
	n.spared[key] = true
	n.Injected[fault.Status]++
	return fault
}
