package play

import (
	"encoding/xml"
	"fmt"
	"strings"
	"time"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     float64     `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Time    float64       `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Out     string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// where says what the job ran on.
func (m Mode) where() string {
	return map[Mode]string{Sandbox: "in the sandbox, on simulated machines", Real: "on real infrastructure", Offline: "offline, with no cluster"}[m]
}

// junit returns the result as a JUnit report, with a test for each step.
func (r *Result) junit() ([]byte, error) {
	suite := junitSuite{Name: r.Variant + ", " + r.Mode.where(), Tests: len(r.Steps), Time: r.Seconds()}
	for i, s := range r.Steps {
		// GitLab keeps one test of each name.
		c := junitCase{Class: suite.Name, Name: fmt.Sprintf("%d. %s", i+1, s.Title), Time: s.Seconds}
		if len(s.Gone) > 0 {
			c.Out = "Replaced or deleted: " + strings.Join(s.Gone, ", ")
		}
		switch first, _, _ := strings.Cut(s.Error, "\n"); s.Status {
		case Failed:
			c.Failure, suite.Failures = &junitMessage{first, s.Error}, suite.Failures+1
		case Unfinished:
			c.Skipped, suite.Skipped = &junitMessage{Message: "not reached"}, suite.Skipped+1
		}
		suite.Cases = append(suite.Cases, c)
	}
	content, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	return append([]byte(xml.Header), content...), err
}

// Summary returns results as text: why jobs failed, a line for each job, and the totals.
func Summary(results []*Result) (text string, passed bool) {
	var failures, table, totals strings.Builder
	lines, jobs, passes := 0, map[Mode]int{}, map[Status]int{}
	for _, r := range results {
		gone, status := 0, string(r.Status)
		for i, s := range r.Steps {
			if gone += len(s.Gone); s.Status == Failed {
				fmt.Fprintf(&failures, "%s failed at step %d, %s:\n  %s\n  Its logs are in %s\n\n", r.Variant, i+1, s.Title, strings.ReplaceAll(s.Error, "\n", "\n  "), r.Dir)
			}
		}
		if r.Resumed {
			status += " earlier"
		}
		if r.Mode == Offline {
			fmt.Fprintf(&table, "%-14s  %7s  %13s  %s\n", status, "offline", "", r.Variant)
		} else {
			fmt.Fprintf(&table, "%-14s  %7s  %13d  %s\n", status, time.Duration(r.Seconds())*time.Second, gone, r.Variant)
		}
		lines += r.Lines
		passes[r.Status] += r.Lines
		jobs[r.Mode]++
	}
	fmt.Fprintf(&totals, "%d of %s passed, as %s", passes[Passed], count(lines, "line"), count(len(results), "job"))
	separator := ": "
	for _, mode := range []Mode{Real, Sandbox, Offline} {
		if jobs[mode] > 0 {
			fmt.Fprintf(&totals, "%s%d %s", separator, jobs[mode], mode.where())
			separator = "; "
		}
	}
	if totals.WriteString(".\n"); passes[Unfinished] > 0 {
		totals.WriteString("The run did not finish. Run the same command to continue.\n")
	}
	return fmt.Sprintf("%s%-14s  %7s  MACHINES GONE  VARIANT\n%s\n%s", &failures, "RESULT", "TIME", &table, &totals), passes[Passed] == lines
}
