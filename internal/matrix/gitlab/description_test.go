package gitlab

import (
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestDescription(t *testing.T) {
	const token, truncated = "marker-token", descriptionVariable + "_IS_TRUNCATED"
	var hiccups atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		job, private := r.Header.Get("Job-Token"), r.Header.Get("Private-Token")
		switch project := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/api/v4/projects/"), "/merge_requests/7"); {
		case project == "private" && (job == token || private == token), project == "public" && job == "", project == "busy" && hiccups.Add(1) > 4:
			fmt.Fprint(w, `{"iid": 7, "description": "whole"}`)
		case project == "busy":
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		case project == "moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case project == "login":
			fmt.Fprint(w, "<html>")
		default:
			http.Error(w, "refused "+job+private, http.StatusUnauthorized)
		}
	}))
	defer api.Close()
	ca := filepath.Join(t.TempDir(), "ca.crt")
	check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}), 0o600))

	type env = map[string]string
	for name, test := range map[string]struct {
		env           env
		want, failure string
	}{
		"the variable is whole":        {env: env{truncated: "false"}, want: "part"},
		"truncated":                    {want: "whole"},
		"a GitLab that does not say":   {env: env{truncated: "", descriptionVariable: strings.Repeat("é", 2700)}, want: "whole"},
		"nor needs to":                 {env: env{truncated: ""}, want: "part"},
		"a GitLab without it":          {env: env{truncated: "", descriptionVariable: ""}, want: "whole"},
		"a token of the project's":     {env: env{"CI_JOB_TOKEN": "other", tokenVariable: token}, want: "whole"},
		"public, and no job's token":   {env: env{"CI_MERGE_REQUEST_PROJECT_ID": "public"}, want: "whole"},
		"busy for a moment":            {env: env{"CI_MERGE_REQUEST_PROJECT_ID": "busy"}, want: "whole"},
		"refused":                      {env: env{"CI_MERGE_REQUEST_PROJECT_ID": "other"}, failure: "401 Unauthorized\nSet the variable GITLAB_TOKEN"},
		"redirected":                   {env: env{"CI_MERGE_REQUEST_PROJECT_ID": "moved"}, failure: "302"},
		"a page in place of an answer": {env: env{"CI_MERGE_REQUEST_PROJECT_ID": "login"}, failure: "no merge request"},
		"no API":                       {env: env{"CI_API_V4_URL": ""}, failure: "$CI_API_V4_URL"},
		"no merge request":             {env: env{descriptionVariable: "", "CI_MERGE_REQUEST_IID": ""}, failure: "give a FILE"},
	} {
		t.Run(name, func(t *testing.T) {
			variables := env{
				descriptionVariable: "part", truncated: "true", "CI_API_V4_URL": api.URL + "/api/v4", "CI_JOB_TOKEN": token,
				"CI_PROJECT_ID": "fork", "CI_MERGE_REQUEST_PROJECT_ID": "private", "CI_MERGE_REQUEST_IID": "7", "CI_SERVER_TLS_CA_FILE": ca,
			}
			maps.Copy(variables, test.env)
			_, text, err := Description(t.Context(), func(name string) string { return variables[name] })
			if text != test.want || (err == nil) != (test.failure == "") || err != nil && (!strings.Contains(err.Error(), test.failure) || strings.Contains(err.Error(), token)) {
				t.Errorf("got %q, %v\nwant %q, %s", text, err, test.want, test.failure)
			}
		})
	}
}
