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
		got := LowLimits(fstest.MapFS{
			"proc/sys/fs/inotify/max_user_instances": {Data: []byte(c.instances)}, "proc/sys/fs/inotify/max_user_watches": {Data: []byte(c.watches)},
		})
		if (got == "") != (c.want == "") || !strings.HasSuffix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if got := LowLimits(fstest.MapFS{}); got != "" {
		t.Errorf("without Linux's settings, got %q", got)
	}
}
