package values

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func mustParse(t testing.TB, name, text string) *Node {
	t.Helper()
	var problems Problems
	n := Parse(Source{Name: name, Secret: name == "secrets.yaml"}, []byte(text), &problems)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return n
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func TestParse(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"empty":              {"", `{}`},
		"only comments":      {"---\n# nothing\n", `{}`},
		"Helm's types":       {"a: yes\nb: 'yes'\nc: 0x10\nd: 1.30\ne: 2024-01-02\nf: .inf", `{"a":true,"b":"yes","c":16,"d":1.3,"e":"2024-01-02","f":".inf"}`},
		"MAC address":        {"a: 52:54:00:44:44:00", `{"a":"52:54:00:44:44:00"}`},
		"keys are text":      {"on: 1\n2: b", `{"2":"b","on":1}`},
		"byte order mark":    {"\ufeffa: 1", `{"a":1}`},
		"own key over merge": {"a: &a {x: 1, z: 1}\nb: {<<: *a, x: 2}", `{"a":{"x":1,"z":1},"b":{"x":2,"z":1}}`},
		"trailing document":  {"a: 1\n---\n", `{"a":1}`},
	} {
		if got := asJSON(mustParse(t, "values.yaml", c.text).Plain()); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestParseMistakes(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for text, want := range map[string]string{
		"a: 1\nb: 2\na: 3":       "v.yaml:3:1: duplicate key a, first set on line 1",
		"a: 1\n---\nb: 2":        "v.yaml:3:1: a second YAML document",
		"- a":                    "must hold a map, not a list",
		"a: {{ .Values.b }}":     "Quote a template",
		"a:\n\tb: 1":             "does not allow tabs",
		"a:\u00a01\nb: 2":        "no-break space",
		"```yaml\na: 1\n```":     "Remove the ``` lines",
		"a: !vault x":            "tags are not supported",
		"a: \xff":                "UTF-8",
		"a: &a [*a]":             "nests deeper",
		bomb:                     "expands to more",
		"a: {<<: 1}":             "cannot merge 1",
		"'http://u:p@host': yes": "a key cannot be a URL with a password",
	} {
		var problems Problems
		Parse(Source{Name: "v.yaml"}, []byte(text), &problems)
		if err := problems.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestMessagesShowNoSecret(t *testing.T) {
	for _, c := range []struct {
		source Source
		text   string
	}{
		{Source{Secret: true}, "a: *MARK"},
		{Source{Secret: true}, "a: !MARK x"},
		{Source{Secret: true}, "MARK"},
		{Source{Secret: true}, "count: MARK"},
		{Source{Secret: true}, "{count: ab,MARK}"},
		{Source{Secret: true}, "{count:MARK}"},
		{Source{Private: true}, "psw: MARK"},
		{Source{}, "pasword: MARK"},
		{Source{}, "count: http://u:MARK@host"},
		{Source{}, "count: u:MARK@host:3128"},
		{Source{}, "count: http://u:a MARK@host"},
		{Source{}, "count: http://u:12,MARK@host"},
		{Source{}, "count: http://u:a/MARK@host"},
		{Source{}, "a: [http://u:MARK@host"},
	} {
		var problems Problems
		var target struct {
			Count int `json:"count"`
		}
		Decoder{Problems: &problems}.Decode(nil, Parse(c.source, []byte(c.text), &problems), &target)
		if err := problems.Err(); err == nil || strings.Contains(err.Error(), "MARK") {
			t.Errorf("%q: got %v", c.text, err)
		}
	}
}

func TestParseSet(t *testing.T) {
	below := mustParse(t, "values.yaml", "servers: [a, b]")
	for expression, want := range map[string]string{
		"a.b=1,c=true,d=1.30":   `{"a":{"b":1},"c":true,"d":"1.30"}`,
		`a\.b=x\,y`:             `{"a.b":"x,y"}`,
		"servers={c}":           `{"servers":["c"]}`,
		"servers[1]=c":          `{"servers":["a","c"]}`,
		"a={x,y},servers[1]=c":  `{"a":["x","y"],"servers":["a","c"]}`,
		"url=http://[::1]:3128": `{"url":"http://[::1]:3128"}`,
	} {
		var problems Problems
		if got := asJSON(ParseSet(Source{}, expression, below, &problems).Plain()); got != want || problems.Failed() {
			t.Errorf("%s: got %s, %v", expression, got, problems.Err())
		}
	}
	var problems Problems
	if ParseSet(Source{}, "password=ab,MARK", nil, &problems) != nil || strings.Contains(problems.Err().Error(), "MARK") {
		t.Errorf("got %v", problems.Err())
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: [1, {b: ~}]", "a: &a {x: 1}\nb: {<<: [*a]}", "? [a]\n: b", "\xff\xfea\x00", "a: |\n  é\n---"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		var problems Problems
		n := Parse(Source{Name: "v.yaml"}, content, &problems)
		if err := problems.Err(); err != nil {
			if strings.ContainsRune(err.Error(), '\x1b') {
				t.Errorf("%q can drive a terminal", err)
			}
		} else if _, err := json.Marshal(n.Plain()); n == nil || err != nil {
			t.Errorf("no problem was recorded, yet the result is %v: %v", n, err)
		}
	})
}

func FuzzParseSet(f *testing.F) {
	for _, seed := range []string{"a=1", "l[2].b={x,y}", `a\.b=null`, "l[0][1]=x,l.c=2", "=", "l[-1]=1"} {
		f.Add(seed)
	}
	below := mustParse(f, "values.yaml", "l: [a, {b: 1}]")
	f.Fuzz(func(t *testing.T, expression string) {
		var problems Problems
		if n := ParseSet(Source{}, expression, below, &problems); (n == nil) != problems.Failed() {
			t.Errorf("got %v with %v", n, problems.Err())
		}
	})
}
