package play

import "testing"

func TestAPassOfAnotherVersionIsPlayedAgain(t *testing.T) {
	job, opts := jobFor(t, "☁ capd 🚀 kubeadm 🎬 preview 🐧 ubuntu", ""), options(t, Offline)
	opts.Resume = true
	for i, run := range []struct {
		version string
		resumed bool
	}{{"1", false}, {"1", true}, {"2", false}} {
		opts.Version = run.version
		r := playOne(t, job, opts)
		requirePass(t, r)
		if r.Resumed != run.resumed {
			t.Errorf("run %d was resumed: %t", i, r.Resumed)
		}
	}
}
