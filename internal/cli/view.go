package cli

import (
	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/watch/follow"
	"coppice.dev/coppice/internal/watch/session"
)

// viewFlags are those of every command that follows a deployment.
type viewFlags struct{ save, record string }

func (f *viewFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.save, "save", "", "draw a timeline in `FILE`, as HTML")
	cmd.Flags().StringVar(&f.record, "record", "", "write the events to `FILE` as they happen, for coppice replay")
	annotate(cmd, "save", writesKey)
	annotate(cmd, "record", writesKey)
}

// show runs a command's work on a site, with its progress on the screen and in the files.
func (f *viewFlags) show(streams Streams, title string, site *render.Site, work func(*progress.Reporter, follow.Sink) error) error {
	s, err := session.Open(session.Options{Title: title, Out: streams.Err, Err: streams.Err, Record: f.record, Save: f.save, Secrets: site.Secrets()})
	if err != nil {
		return err
	}
	return s.Close(work(progress.On(s), s.Emit))
}
