package gitlab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode/utf8"

	"coppice.dev/coppice/internal/transfer"
)

const (
	descriptionVariable = "CI_MERGE_REQUEST_DESCRIPTION"
	// tokenVariable may hold a token with the scope read_api, for a GitLab that lets no job's token read a merge request.
	tokenVariable = "GITLAB_TOKEN"
	// variableLimit is how many characters of a description GitLab puts in the variable.
	variableLimit = 2700
)

// Description returns the description of the merge request that a job runs for,
// and a name for it in messages. getenv reads the job's variables.
func Description(ctx context.Context, getenv func(string) string) (name, text string, err error) {
	text, iid := getenv(descriptionVariable), getenv("CI_MERGE_REQUEST_IID")
	if text == "" && iid == "" {
		return "", "", errors.New("no description: give a FILE, or run this in a merge request pipeline, which sets $" + descriptionVariable)
	}
	// An older GitLab does not say whether it cut the text, or has no such variable at all.
	switch truncated := getenv(descriptionVariable + "_IS_TRUNCATED"); {
	case truncated == "false", truncated == "" && text != "" && utf8.RuneCountInString(text) < variableLimit:
		return "$" + descriptionVariable, text, nil
	}
	if text, err = fetch(ctx, getenv); err != nil {
		return "", "", fmt.Errorf("$%s does not hold the whole description, and GitLab's API did not give it: %w", descriptionVariable, err)
	}
	return "merge request !" + iid, text, nil
}

func fetch(ctx context.Context, getenv func(string) string) (string, error) {
	// A fork's pipeline runs in another project than the merge request's.
	project := cmp.Or(getenv("CI_MERGE_REQUEST_PROJECT_ID"), getenv("CI_PROJECT_ID"))
	api, iid := getenv("CI_API_V4_URL"), getenv("CI_MERGE_REQUEST_IID")
	if api == "" || project == "" || iid == "" {
		return "", errors.New("that needs $CI_API_V4_URL, $CI_MERGE_REQUEST_PROJECT_ID and $CI_MERGE_REQUEST_IID")
	}
	address := fmt.Sprintf("%s/projects/%s/merge_requests/%s", strings.TrimSuffix(api, "/"), url.PathEscape(project), url.PathEscape(iid))
	var credentials []http.Header
	if token := strings.TrimSpace(getenv(tokenVariable)); token != "" {
		credentials = []http.Header{{"Private-Token": {token}}}
	} else if token := getenv("CI_JOB_TOKEN"); token != "" {
		// A public project answers anyone, even where it refuses a job's token.
		credentials = []http.Header{{"Job-Token": {token}}, {}}
	} else {
		credentials = []http.Header{{}}
	}
	client, err := newClient(getenv("CI_SERVER_TLS_CA_FILE"))
	if err != nil {
		return "", err
	}
	var status int
	for _, header := range credentials {
		var text string
		text, status, err = get(ctx, client, address, header)
		if err != nil || status == http.StatusOK {
			return text, err
		}
	}
	err = fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	if status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound {
		err = fmt.Errorf("%w\nSet the variable %s to a token that may read the project, with the scope read_api", err, tokenVariable)
	}
	return "", err
}

// newClient trusts the authority that the runner trusts, if it names a file.
func newClient(caFile string) (*http.Client, error) {
	authority, err := os.ReadFile(caFile)
	if caFile != "" && err != nil {
		return nil, fmt.Errorf("$CI_SERVER_TLS_CA_FILE: %w", err)
	}
	secure, _ := transfer.Trusting(string(authority))
	return &http.Client{
		Transport: transfer.Transport{Next: transfer.Base(secure)},
		// A redirect would take the token along, wherever it led.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

func get(ctx context.Context, client *http.Client, address string, header http.Header) (description string, status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", 0, errors.New("$CI_API_V4_URL is no URL")
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return "", 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", response.StatusCode, nil
	}
	var mergeRequest struct {
		Description string `json:"description"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 16<<20)).Decode(&mergeRequest); err != nil {
		return "", response.StatusCode, errors.New("its answer is no merge request")
	}
	return mergeRequest.Description, response.StatusCode, nil
}
