package timeline

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"coppice.dev/coppice/internal/watch/event"
)

//go:embed page.html
var pageTemplate string

// mostHistory is how many of a row's states its details list. The earliest and the latest are kept.
const mostHistory = 12

type page struct {
	Title, Started, Took string
	// Result is ready, failed or cut.
	Result, Failure string
	Path            []pathLink
	Ticks, Steps    []mark
	Sections        []section
}

type pathLink struct{ Anchor, Name, Took string }

// mark is a label or a bar on the time axis. Its measures are percentages.
type mark struct {
	Left, Width string
	Class, Text string
}

type section struct {
	Scope, Step string
	Groups      []group
	// Untouched counts the units and machines that were ready throughout.
	Untouched int
}

type group struct {
	Title string
	Lines []pageLine
}

type pageLine struct {
	Anchor, ID, Name, Outcome string
	Critical                  bool
	Waited, Worked            string
	DependsOn, ReadyMessage   string
	Bars                      []mark
	History                   []moment
}

type moment struct{ At, Took, Phase, Class, Detail string }

// Write writes the page. No event may be added after that.
func (t *Timeline) Write(w io.Writer) error {
	html, err := template.New("").Parse(pageTemplate)
	if err != nil {
		return err
	}
	t.close()
	t.markCritical()
	p := page{
		Title: t.title, Started: t.start.Format("2006-01-02 15:04:05 MST"), Took: duration(t.end.Sub(t.start)),
		Result: "ready", Failure: t.failure, Ticks: t.ticks(),
	}
	if !t.ended {
		p.Result = "cut"
	} else if t.failure != "" {
		p.Result = "failed"
	}
	for i, step := range t.steps {
		end := t.end
		if i+1 < len(t.steps) {
			end = t.steps[i+1].Time
		}
		p.Steps = append(p.Steps, t.mark(step.Time, end, "", fmt.Sprintf("%s (%s)", step.Message, duration(end.Sub(step.Time)))))
	}
	for i, part := range t.parts {
		section, path := t.section(i, part)
		p.Sections, p.Path = append(p.Sections, section), append(p.Path, path...)
	}
	return html.Execute(w, p)
}

func (t *Timeline) section(number int, p *part) (section, []pathLink) {
	s := section{Scope: p.scope, Step: p.step, Groups: []group{{Title: "Units"}, {Title: "Machines"}, {Title: "Other objects"}}}
	rows := slices.Clone(p.order)
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Or(a.began().Compare(b.began()), a.done().Compare(b.done())) })
	// Every machine's name starts with its cluster's, which tells nothing if there is just one.
	clusters := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.Kind != "Cluster" })
	var path []pathLink
	for i, r := range rows {
		g := slices.Index([]event.Role{event.Unit, event.Machine}, r.Role)
		if !r.drawn() {
			if g >= 0 {
				s.Untouched++
			}
			continue
		}
		line := t.line(r)
		if r.Role == event.Machine && len(clusters) == 1 {
			line.Name = strings.TrimPrefix(r.Name, clusters[0].Name+"-")
		}
		if line.Anchor = fmt.Sprintf("row-%d-%d", number, i); g < 0 {
			g, line.Name = 2, r.Kind+" "+r.Name
		}
		s.Groups[g].Lines = append(s.Groups[g].Lines, line)
		if r.link && r.Role != event.Source {
			path = append(path, pathLink{line.Anchor, line.Name, line.Worked})
		}
	}
	s.Groups = slices.DeleteFunc(s.Groups, func(g group) bool { return len(g.Lines) == 0 })
	return s, path
}

func (t *Timeline) line(r *row) pageLine {
	line := pageLine{ID: r.ID, Name: r.Name, Outcome: string(r.Phase), Critical: r.critical, ReadyMessage: r.ReadyMessage}
	var names []string
	for _, needed := range r.part.find(r.DependsOn) {
		names = append(names, needed.Name)
	}
	line.DependsOn = strings.Join(names, ", ")
	var waited, worked time.Duration
	var bar span
	for i, s := range r.spans {
		if s.waits() {
			waited += s.end.Sub(s.start)
		} else {
			worked += s.end.Sub(s.start)
		}
		if i > 0 && bar.class() == s.class() && bar.end.Equal(s.start) {
			bar.end, line.Bars = s.end, line.Bars[:len(line.Bars)-1]
		} else {
			bar = s
		}
		line.Bars = append(line.Bars, t.mark(bar.start, bar.end, bar.class(), ""))
		line.History = append(line.History, moment{duration(s.start.Sub(t.start)), duration(s.end.Sub(s.start)), string(s.phase), s.class(), s.detail})
	}
	if extra := len(line.History) - mostHistory; extra > 1 {
		line.History = slices.Replace(line.History, mostHistory/3, mostHistory/3+extra, moment{Detail: fmt.Sprintf("%d more", extra)})
	}
	line.Waited, line.Worked = duration(waited), duration(worked)
	return line
}

// class is the kind of bar.
func (s span) class() string {
	switch {
	case s.phase.Halted():
		return "halted"
	case s.flap:
		return "flap"
	case s.waits():
		return "waiting"
	case s.phase.Troubled():
		return "failing"
	case s.phase == event.Deleting:
		return "deleting"
	}
	return "working"
}

func (t *Timeline) mark(start, end time.Time, class, text string) mark {
	percent := func(d time.Duration) string {
		return fmt.Sprintf("%.3f", min(100, max(0, 100*float64(d)/float64(max(t.end.Sub(t.start), time.Millisecond)))))
	}
	return mark{percent(start.Sub(t.start)), percent(end.Sub(start)), class, text}
}

// ticks are round times, about ten of them at most.
func (t *Timeline) ticks() []mark {
	total := t.end.Sub(t.start)
	step := (total / 8).Truncate(time.Hour) + time.Hour
	for _, seconds := range []time.Duration{1800, 900, 600, 300, 120, 60, 30, 15, 10, 5, 2, 1} {
		if total/10 <= seconds*time.Second {
			step = seconds * time.Second
		}
	}
	var ticks []mark
	for i := range (total-total/25)/step + 1 {
		at := t.start.Add(i * step)
		ticks = append(ticks, t.mark(at, at, "", duration(i*step)))
	}
	return ticks
}

func duration(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%gs", max(0, d).Round(100*time.Millisecond).Seconds())
	}
	text := d.Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		return strings.TrimSuffix(text, "0s")
	}
	return text
}
