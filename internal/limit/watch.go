package limit

import (
	"fmt"
	"os"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"
)

// TimeVariable is the variable of the environment that replaces every limit on time, for a slow machine.
const TimeVariable = "COPPICE_TIME_LIMIT"

const (
	// maxHeld is the most memory that watched work may hold.
	maxHeld = 256 << 20
	// pulse is how often a Watch looks, and grace how long it lets work end by itself.
	pulse, grace = 10 * time.Millisecond, 300 * time.Millisecond
)

// watched counts the works under way, which share the process's time and memory.
var watched atomic.Int64

// Clock adds up the time that some work has had a processor for, so that a busy machine refuses nothing.
type Clock struct {
	most time.Duration
	// wall has gone by since the process had used this much of the processor.
	wall, spent, processor time.Duration
	err                    error
}

// NewClock starts a clock with a limit.
func NewClock(most time.Duration) *Clock { return &Clock{most: most, processor: processorTime()} }

// Add counts time that has gone by, and returns an error past the limit.
func (c *Clock) Add(elapsed time.Duration) error {
	const stride = 100 * time.Millisecond
	if c.wall += elapsed; c.wall < stride {
		return c.err
	}
	now := processorTime()
	c.spent += min(c.wall, (now-c.processor)/time.Duration(max(1, watched.Load())))
	c.wall, c.processor = 0, now
	most, err := time.ParseDuration(os.Getenv(TimeVariable))
	if err != nil {
		most = c.most
	}
	if most > 0 && c.spent > most {
		c.err = Errorf("it runs for more than %s, a limit that %s=%dm would raise", most, TimeVariable, 2*most/time.Minute+1)
	}
	return c.err
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it only fails on a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Signal tells work that it has passed a limit.
type Signal struct{ err atomic.Pointer[error] }

// Err is nil while the work may go on, and for a nil Signal.
func (s *Signal) Err() error {
	if s == nil || s.err.Load() == nil {
		return nil
	}
	return *s.err.Load()
}

// Stop gives the work its reason to end.
func (s *Signal) Stop(err error) { s.err.CompareAndSwap(nil, &err) }

// Watch returns the result of some work, which should end when signal has an
// error. Work that does not, being inside a library, is left behind, and Watch
// returns that error, so the work must change nothing that the caller goes on
// to read. A panic becomes an error.
func Watch[T any](most time.Duration, signal *Signal, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	others := watched.Add(1)
	defer watched.Add(-1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%v", cause)
			}
			done <- err
		}()
		result, err = work()
	}()
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	clock, last := NewClock(most), time.Now()
	heldBefore, inUseBefore := memory()
	for giveUp := last.Add(grace); ; {
		select {
		case err := <-done:
			return result, err
		case <-ticker.C:
		}
		now := time.Now()
		held, inUse := memory()
		if err := signal.Err(); err != nil {
			if now.After(giveUp) || inUse > inUseBefore+maxHeld/4 {
				return none, err
			}
			continue
		}
		// What the process held before may double between two collections.
		if others = max(others, watched.Load()); held > 2*heldBefore+uint64(others)*maxHeld {
			signal.Stop(Errorf("it needs more than %d MiB of memory", maxHeld>>20))
		} else if err := clock.Add(now.Sub(last)); err != nil {
			signal.Stop(err)
		}
		last, giveUp, inUseBefore = now, now.Add(grace), inUse
	}
}

// memory returns what the last collection found alive, and what is in use now.
func memory() (held, inUse uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	stacks := samples[2].Value.Uint64()
	return samples[0].Value.Uint64() + stacks, samples[1].Value.Uint64() + stacks
}
