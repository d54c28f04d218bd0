package simulator

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Ledger is the world outside the clusters: the disks of hosts and the
// resources of the cloud. It outlives the objects that describe them.
type Ledger struct {
	mu      sync.Mutex
	counts  map[string]int
	present map[string]bool
}

// NewLedger returns a world in which nothing was provisioned.
func NewLedger() *Ledger { return &Ledger{counts: map[string]int{}, present: map[string]bool{}} }

func entry(object *unstructured.Unstructured) string {
	return object.GetKind() + "/" + object.GetNamespace() + "/" + object.GetName()
}

// Provision makes what an object describes, unless it is there, and returns how many times it was made.
func (l *Ledger) Provision(object *unstructured.Unstructured) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := entry(object)
	if !l.present[key] {
		l.present[key] = true
		l.counts[key]++
	}
	return l.counts[key]
}

// Destroy removes what an object describes.
func (l *Ledger) Destroy(object *unstructured.Unstructured) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.present, entry(object))
}

// Counts returns how many times each thing was provisioned, by KIND/NAMESPACE/NAME.
func (l *Ledger) Counts() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.counts)
}
