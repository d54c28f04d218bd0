package metal3

import (
	"coppice.dev/coppice/internal/cluster"
)

// spareHosts counts, as the pools are compiled, the hosts that a small control plane can roll onto.
type spareHosts struct {
	controlPlane *cluster.Pool
	own          map[string]bool
	// elsewhere are the hosts that only workers can have, and workers how many machines could have one of its own.
	elsewhere map[string]bool
	workers   int
	warned    bool
}

// checkSpare warns of a control plane that is too small to lose a machine, and has no host for one more. It comes before the workers.
func checkSpare(b *cluster.Build, p *cluster.Pool, hosts *hostGroup) {
	type key struct{}
	s := cluster.Once(b, key{}, func() *spareHosts { return &spareHosts{own: map[string]bool{}, elsewhere: map[string]bool{}} })
	if p.IsControlPlane() && p.Replicas < 3 && len(hosts.names) > 0 {
		s.controlPlane = p
		for _, name := range hosts.names {
			s.own[name] = true
		}
	}
	if s.controlPlane == nil || s.warned {
		return
	}
	if !p.IsControlPlane() && s.shares(hosts) {
		s.workers += int(p.Replicas)
		for _, name := range hosts.names {
			if !s.own[name] {
				s.elsewhere[name] = true
			}
		}
	}
	if len(s.own)-max(0, s.workers-len(s.elsewhere)) == int(s.controlPlane.Replicas) {
		s.warned = true
		b.Root().At("control_plane_replicas").Warnf("Add a host that matches the control plane's hostSelector, or use 3 machines.",
			"is %d, and the control plane has no spare host: no upgrade or other change that replaces its machines can be applied", s.controlPlane.Replicas)
	}
}

func (s *spareHosts) shares(hosts *hostGroup) bool {
	for _, name := range hosts.names {
		if s.own[name] {
			return true
		}
	}
	return false
}
