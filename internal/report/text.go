package report

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/plan"
)

// Text returns a plan for a terminal or a log.
func Text(p *plan.Plan) string {
	var out strings.Builder
	for i, s := range sections(p) {
		if i > 0 {
			out.WriteString("\n")
		}
		for _, line := range s.lead {
			out.WriteString(harmless.Line(line) + "\n")
		}
		for _, fact := range s.facts {
			fmt.Fprintf(&out, "  %-8s %s\n", fact[0], harmless.Line(fact[1]))
		}
		var table strings.Builder
		columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
		for n, row := range s.table {
			for _, cell := range row {
				if n == 0 {
					cell = strings.ToUpper(cell)
				}
				fmt.Fprint(columns, harmless.Line(cell), "\t")
			}
			fmt.Fprintln(columns)
		}
		_ = columns.Flush() // a Builder takes any write
		for line := range strings.Lines(table.String()) {
			out.WriteString("  " + strings.TrimSpace(line) + "\n")
		}
		if len(s.table) > 0 && len(s.items) > 0 {
			out.WriteString("\n")
		}
		for _, item := range s.items {
			out.WriteString("  " + harmless.Line(item) + "\n")
		}
		for line := range strings.Lines(s.diff) {
			out.WriteString("  " + harmless.Line(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	return out.String()
}
