package play

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/textfile"
)

const (
	// resultFormat is the version of result.json.
	resultFormat = 1
	resultFile   = "result.json"
)

// Status is how a job or a step ended.
type Status string

// The statuses.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	// Unfinished has not been reached, or was interrupted.
	Unfinished Status = "unfinished"
)

// Result is how a job went. It is saved after each step.
type Result struct {
	Format  int    `json:"format"`
	Variant string `json:"variant"`
	// Options has those that the scenario brings too.
	Options []string `json:"options"`
	Mode    Mode     `json:"mode"`
	// Fingerprint changes with the steps, with anything that they deliver, and with coppice's version.
	Fingerprint string       `json:"fingerprint"`
	Status      Status       `json:"status"`
	Steps       []StepResult `json:"steps"`

	// Lines counts the lines of the descriptions that the job stands for.
	Lines int `json:"-"`
	// Resumed is set when the result is that of an earlier run.
	Resumed bool `json:"-"`
	// Dir holds the job's artifacts.
	Dir string `json:"-"`
}

// StepResult is how a step went.
type StepResult struct {
	Title   string  `json:"title"`
	Status  Status  `json:"status"`
	Seconds float64 `json:"seconds"`
	// Gone names the machines that were replaced or deleted.
	Gone  []string `json:"gone,omitempty"`
	Error string   `json:"error,omitempty"`
}

func newResult(job *matrix.Job, mode Mode, dir string) *Result {
	r := &Result{Format: resultFormat, Variant: job.Variant.Name(), Options: append([]string{}, job.Options...), Mode: mode, Status: Unfinished, Lines: job.Lines, Dir: dir}
	for _, step := range job.Steps {
		r.Steps = append(r.Steps, StepResult{Title: step.Title(), Status: Unfinished})
	}
	return r
}

func (s *StepResult) end(err error) {
	if s.Status = Passed; err != nil {
		s.Status, s.Error = Failed, err.Error()
	}
}

func (r *Result) conclude(interrupted bool) {
	switch {
	case !slices.ContainsFunc(r.Steps, func(s StepResult) bool { return s.Status != Passed }):
		r.Status = Passed
	case !interrupted:
		r.Status = Failed
	}
}

// covers reports whether an earlier result, which may be nil, is a pass of the very job that next is for.
func (r *Result) covers(next *Result) bool {
	return r != nil && r.Status == Passed && r.Mode == next.Mode && next.Fingerprint != "" && r.Fingerprint == next.Fingerprint
}

func (r *Result) resume(earlier *Result) {
	r.Status, r.Steps, r.Resumed = earlier.Status, earlier.Steps, true
}

// Seconds is how long the steps took.
func (r *Result) Seconds() (total float64) {
	for _, s := range r.Steps {
		total += s.Seconds
	}
	return total
}

// readResult returns nil if the directory has none.
func readResult(dir string) (*Result, error) {
	path := filepath.Join(dir, resultFile)
	content, err := textfile.ReadRegular(path, textfile.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	var r Result
	if err := json.Unmarshal(content, &r); r.Format > resultFormat {
		return nil, fmt.Errorf("%s has format %d, and this coppice knows %d: use the coppice that wrote it, or give --fresh or another --out", path, r.Format, resultFormat)
	} else if err != nil || r.Format != resultFormat {
		return nil, fmt.Errorf("%s is damaged, so the run cannot resume. Give --fresh, or another --out", path)
	}
	return &r, nil
}

// save writes the result and its JUnit report. A kill leaves each file whole.
func (r *Result) save() error {
	result, jsonErr := json.MarshalIndent(r, "", "  ")
	junit, xmlErr := r.junit()
	err := errors.Join(jsonErr, xmlErr)
	for name, content := range map[string][]byte{resultFile: result, matrix.ReportFile: junit} {
		if path := filepath.Join(r.Dir, name); err == nil {
			if err = os.WriteFile(path+".new", append(content, '\n'), 0o644); err == nil {
				err = os.Rename(path+".new", path)
			}
		}
	}
	return err
}

var stepArtifact = regexp.MustCompile(`^\d\d+-[a-z]+-(management|workload)\.`)

// clearArtifacts removes the files of an earlier run's steps, and nothing else.
func clearArtifacts(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if stepArtifact.MatchString(e.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

// withEndOfLog adds the last lines of a step's log to its error.
func withEndOfLog(err error, path string) error {
	content, _ := os.ReadFile(path) // the error stands without it
	if len(content) == 0 {
		return err
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return fmt.Errorf("%w\n%s ends:\n  %s", err, filepath.Base(path), strings.Join(lines[max(0, len(lines)-12):], "\n  "))
}
