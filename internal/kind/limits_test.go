package kind

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestEachLowInotifyLimitIsNamed(t *testing.T) {
	for _, c := range []struct{ instances, watches, want string }{
		{"128\n", "65536\n", "sysctl fs.inotify.max_user_instances=8192 fs.inotify.max_user_watches=1048576`"},
		{"8192\n", "65536\n", "sysctl fs.inotify.max_user_watches=1048576`"},
		{"8192\n", "2000000\n", ""},
	} {
		got := strings.Join(LowLimits(fstest.MapFS{
			"proc/sys/fs/inotify/max_user_instances": {Data: []byte(c.instances)}, "proc/sys/fs/inotify/max_user_watches": {Data: []byte(c.watches)},
		}, false), "\n")
		if (got == "") != (c.want == "") || !strings.HasSuffix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if got := LowLimits(fstest.MapFS{}, true); got != nil {
		t.Errorf("without Linux's settings, got %q", got)
	}
}

func TestARootlessEngineNeedsAKeyringForEachContainer(t *testing.T) {
	linux := fstest.MapFS{"proc/sys/kernel/keys/maxkeys": {Data: []byte("200\n")}, "proc/sys/kernel/keys/maxbytes": {Data: []byte("20000\n")}}
	for option, want := range map[string]string{"name=rootless": "sysctl kernel.keys.maxkeys=20000 kernel.keys.maxbytes=500000`", "name=cgroupns": ""} {
		fakeDocker(t, `info*) echo '{"SecurityOptions": ["`+option+`"]}';;`)
		if got := strings.Join(LowLimits(linux, Rootless(t.Context())), "\n"); (got == "") != (want == "") || !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", option, got, want)
		}
	}
}
