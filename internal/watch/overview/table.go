package overview

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/view"
)

// narrowestImage is what is left of an image's name however narrow the screen.
const narrowestImage = 12

// Table prints the fleet, clusters that are not ready first. A width or a height of zero is no limit.
func (f *Fleet) Table(out io.Writer, width, height int) {
	if len(f.Clusters) == 0 {
		fmt.Fprintln(out, "There is no Cluster, Kustomization or HelmRelease.")
		return
	}
	unready := slices.DeleteFunc(slices.Clone(f.Clusters), func(c Cluster) bool { return c.Ready })
	clusters := slices.Concat(unready, slices.DeleteFunc(slices.Clone(f.Clusters), func(c Cluster) bool { return !c.Ready }))

	// Two rows go to the heading, two to the totals and one to the prompt. An unready cluster takes two.
	var kubeconfig []string
	if !f.KubeconfigExpires.IsZero() {
		kubeconfig = []string{"The kubeconfig in use expires on " + f.KubeconfigExpires.UTC().Format(time.DateOnly) + "."}
	}
	shown := len(clusters)
	for height > 0 && shown > 1 && shown+min(shown, len(unready))+5+len(kubeconfig) > height {
		shown--
	}
	lines := rows(clusters[:shown], 0)
	if over := len([]rune(slices.MaxFunc(lines, func(a, b string) int { return len([]rune(a)) - len([]rune(b)) }))) - width; width > 0 && over > 0 {
		lines = rows(clusters[:shown], over)
	}
	if slices.ContainsFunc(unready, func(c Cluster) bool { return len(c.Held) == 0 }) {
		lines = append(lines, "")
	}
	for _, c := range unready[:min(shown, len(unready))] {
		if len(c.Blockers) > 0 && len(c.Held) == 0 {
			lines = append(lines, harmless.Words(c.label()+": "+view.Sentence(c.Blockers[0])))
		}
	}
	total := fmt.Sprintf("%d of %d ready.", len(clusters)-len(unready), len(clusters))
	if shown < len(clusters) {
		total += fmt.Sprintf(" %d more do not fit: give --all, or -n.", len(clusters)-shown)
	}
	for _, line := range slices.Concat(lines, []string{"", total}, kubeconfig) {
		if width > 0 {
			line = view.Fit(line, width)
		}
		fmt.Fprintln(out, line)
	}
	printHolds(out, clusters[:shown])
}

// printHolds never cuts a line, since its end says what to do.
func printHolds(out io.Writer, clusters []Cluster) {
	var lines []string
	for _, c := range clusters {
		for _, hold := range c.Held {
			lines = append(lines, harmless.Words(c.label()+": "+hold.String()))
		}
	}
	if len(lines) > 0 {
		fmt.Fprintf(out, "\n%s\n%s.\n", strings.Join(lines, "\n"), rollout.HoldAdvice)
	}
}

// rows lays out the table, with its widest image shortened by some columns.
func rows(clusters []Cluster, shorter int) []string {
	images, widest := make([]string, len(clusters)), 0
	for i, c := range clusters {
		images[i] = cmp.Or(harmless.Words(strings.Join(c.Images, ", ")), "-")
		widest = max(widest, len([]rune(images[i])))
	}
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLUSTER\tSTATE\tVERSION\tMACHINES\tUNITS\tIMAGE\tEXPIRES")
	for i, c := range clusters {
		if shorter > 0 {
			images[i] = view.Fit(images[i], max(narrowestImage, widest-shorter))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", harmless.Words(c.label()), c.state(), cmp.Or(harmless.Words(strings.Join(c.Versions, ", ")), "-"),
			fraction(c.Machines), fraction(c.Units), images[i], c.expires())
	}
	_ = table.Flush() // into memory
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

func (c Cluster) label() string {
	switch c.Name {
	case c.Namespace:
		return c.Name
	case "":
		return c.Namespace + " (no Cluster)"
	}
	return c.Namespace + "/" + c.Name
}

func (c Cluster) state() event.Phase {
	switch {
	case len(c.Held) > 0:
		return "held"
	case c.Ready:
		return event.Ready
	case len(c.Blockers) > 0 && c.Blockers[0].Phase.Troubled():
		return c.Blockers[0].Phase
	}
	return event.Working
}

// expires gives the day on which the control plane's first certificate ends. An estimate is marked with ~.
func (c Cluster) expires() string {
	switch {
	case c.Certificates == nil:
		return "-"
	case c.Certificates.Estimate:
		return "~" + c.Certificates.Date()
	}
	return c.Certificates.Date()
}

func fraction(c event.Count) string {
	if c.Total == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d", c.Ready, c.Total)
}
