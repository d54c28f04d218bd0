package limit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// What a guard lets through is at most a few times its limit.
func FuzzGuards(f *testing.F) {
	f.Add("%5[1]s%*d", "a b\nc", 3, 40)
	f.Add("$0$0", ".", 900, -2)
	functions := sprig.TxtFuncMap()
	const most = 4096
	f.Fuzz(func(t *testing.T, a, b string, m, n int) {
		if len(a)+len(b) > most/8 {
			return
		}
		list := []any{b, m, []any{b, b}}
		for name, c := range map[string]struct {
			args []any
			call func() any
		}{
			"printf":    {[]any{a, b, m, list}, func() any { return fmt.Sprintf(a, b, m, list) }},
			"nindent":   {[]any{m, b}, func() any { return functions["nindent"].(func(int, string) string)(max(m, 0), b) }},
			"replace":   {[]any{a, b, b}, func() any { return functions["replace"].(func(string, string, string) string)(a, b, b) }},
			"wrapWith":  {[]any{m, a, b}, func() any { return functions["wrapWith"].(func(int, string, string) string)(m, a, b) }},
			"untilStep": {[]any{m, n, m - n}, func() any { return functions["untilStep"].(func(int, int, int) []int)(m, n, m-n) }},
			"seq":       {[]any{m, n}, func() any { return functions["seq"].(func(...int) string)(m, n) }},
			"regexReplaceAll": {[]any{b, a, a}, func() any {
				text, _ := functions["mustRegexReplaceAll"].(func(string, string, string) (string, error))(b, a, a)
				return text
			}},
		} {
			if GuardOf(name)(c.args, most) != nil {
				continue
			}
			if _, err := Measure(c.call(), 16*most); err != nil {
				t.Errorf("%s %q got past its guard", name, c.args)
			}
		}
	})
}

func TestWaitingCostsNoTime(t *testing.T) {
	clock := NewClock(time.Minute)
	if err := clock.Add(time.Hour); err != nil {
		t.Error(err)
	}
}

func TestWatchLeavesBehindWhatWillNotEnd(t *testing.T) {
	var signal Signal
	release := make(chan bool)
	defer close(release)
	signal.Stop(Error("enough"))
	if _, err := Watch(time.Hour, &signal, func() (bool, error) { return <-release, nil }); !Passed(err) {
		t.Errorf("got %v", err)
	}
}

func TestSetLetsValuesAndSmallIndexesThrough(t *testing.T) {
	for expression, refused := range map[string]bool{
		"a[12].b[3]=x": false, "a=[99999999]": false, "a=x[70000],b=1": false, "a=x[70000]=1": false,
		"a[70000]=x": true, "a[40000][40000]=x": true, "a=1,b[70000]=x": true, "a={1}b[70000]=x": true,
	} {
		if err := Set(expression); (err != nil) != refused {
			t.Errorf("%s: got %v", expression, err)
		}
	}
}

func TestATimeLimitOfZeroIsNone(t *testing.T) {
	for value, refused := range map[string]bool{"0": false, "1m": true} {
		t.Setenv(TimeVariable, value)
		clock := Clock{most: time.Second, spent: time.Hour}
		if err := clock.Add(time.Second); (err != nil) != refused || refused && !strings.Contains(err.Error(), "=3m") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}
