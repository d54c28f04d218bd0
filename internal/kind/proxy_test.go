package kind

import (
	"errors"
	"strings"
	"testing"
)

func TestEveryFormOfAProxysLoginIsHidden(t *testing.T) {
	for _, proxy := range []string{"http://ann:marker@proxy.example.net:3128", "ann:marker@proxy.example.net", "http://marker@proxy.example.net:3128"} {
		got := withoutProxyLogin(errors.New("docker run -e HTTPS_PROXY=" + proxy + " failed")).Error()
		if strings.Contains(got, "marker") || !strings.Contains(got, "@proxy.example.net") {
			t.Errorf("%s gave %q", proxy, got)
		}
	}
}
