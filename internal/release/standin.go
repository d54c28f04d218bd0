package release

import (
	"fmt"
	"regexp"
	"sync"
)

// StandIns numbers the Secrets of a cluster whose salt is not at hand. A number takes
// the place of the hash in a name, and tells only whether two contents are equal.
// Renderings that are compared must share one. The zero value is ready to use.
type StandIns struct {
	mutex sync.Mutex
	// numbers holds, by the prefix of the name, the number of each content.
	numbers map[string]map[string]int
}

// number returns the number of a content. One that is new gets the next.
func (s *StandIns) number(prefix, content string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.numbers == nil {
		s.numbers = map[string]map[string]int{}
	}
	if s.numbers[prefix] == nil {
		s.numbers[prefix] = map[string]int{}
	}
	known := s.numbers[prefix]
	if known[content] == 0 {
		known[content] = len(known) + 1
	}
	return known[content]
}

// find is number for a content that must not get one. It returns 0 for one that is new.
func (s *StandIns) find(prefix, content string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.numbers[prefix][content]
}

// standIn writes a number as long as a hash. Names that await a salt differ from all others, as they will with it.
func (s Salt) standIn(number int) string {
	if s.Key == PendingKey {
		return fmt.Sprintf("f%09d", number)
	}
	return fmt.Sprintf("%010d", number)
}

// IsStandIn reports whether a Secret's name ends in the number that stands for its hash while there is no salt.
func IsStandIn(name string) bool { return standInName.MatchString(name) }

var standInName = regexp.MustCompile(`-[0f]00000\d{4}$`)
