// Package pivot moves a cluster's Cluster API objects from the bootstrap
// cluster to the management cluster. It moves what `clusterctl move` does, but
// records its progress, so that it resumes without ever unpausing the source.
package pivot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/watch"
)

// Options describes a move.
type Options struct {
	// Source may be nil once the target is whole.
	Source client.Client
	// Target must have the cluster's namespace and providers.
	Target   client.Client
	Cluster  client.ObjectKey
	Progress *progress.Reporter
}

type mover struct {
	Options
	// record is nil until the inventory is taken.
	record *Record
	// copied counts the objects that this run has copied.
	copied int
}

// Move starts or resumes a move, and returns once the target is unpaused. An
// error says what state the two clusters are left in.
func Move(ctx context.Context, opts Options) (*Record, error) {
	m := &mover{Options: opts}
	if err := m.retry(ctx, m.readRecord); err != nil {
		return nil, err
	}
	for m.phase() != Moved && m.phase() != Finished {
		var err error
		switch m.phase() {
		case Copied:
			err = m.release(ctx)
		case Released:
			err = m.resume(ctx)
		default:
			err = m.copy(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, m.state())
		}
	}
	return m.record, nil
}

func (m *mover) readRecord(ctx context.Context) (err error) {
	if m.record, err = ReadRecord(ctx, m.Target); err != nil || m.record == nil || m.Source == nil {
		return err
	}
	same, err := m.record.From(ctx, m.Source)
	if err == nil && !same {
		return errors.New("the management cluster got its objects from another bootstrap cluster")
	}
	return err
}

func (m *mover) phase() Phase {
	if m.record == nil {
		return ""
	}
	return m.record.Phase
}

func (m *mover) copy(ctx context.Context) error {
	if m.Source == nil {
		return errors.New("the bootstrap cluster is gone, and its objects were not all copied")
	}
	objects, err := m.freeze(ctx)
	if err != nil {
		return err
	}
	record := &Record{Format: recordFormat, Cluster: m.Cluster.Name, Namespace: m.Cluster.Namespace}
	for _, o := range objects {
		record.Objects = append(record.Objects, identify(o))
	}
	if m.record != nil {
		for _, entry := range m.record.Objects {
			if !slices.Contains(record.Objects, entry) {
				return fmt.Errorf("%s is in the inventory, but no longer on the bootstrap cluster", entry)
			}
		}
	}
	if err := m.retry(ctx, func(ctx context.Context) (err error) {
		if record.Source, err = identity(ctx, m.Source); err != nil {
			return err
		}
		return record.advance(ctx, m.Target, Copying)
	}); err != nil {
		return err
	}
	m.record = record

	m.Progress.Note("copying %d objects", len(objects))
	uids := map[types.UID]types.UID{}
	for _, o := range objects {
		if err := m.retry(ctx, func(ctx context.Context) error { return copyObject(ctx, m.Target, o, uids) }); err != nil {
			return err
		}
		m.copied++
	}
	if err := watch.Until(ctx, m.Progress, m.verify); err != nil {
		return err
	}
	return m.advance(ctx, Copied)
}

func (m *mover) release(ctx context.Context) error {
	// Anything may have happened to copies that an earlier run verified.
	if m.copied == 0 {
		if err := watch.Until(ctx, m.Progress, m.verify); err != nil {
			return err
		}
	}
	if m.Source == nil {
		return m.advance(ctx, Released)
	}
	m.Progress.Note("releasing the originals")
	if err := m.retry(ctx, m.checkSourcePaused); err != nil {
		return err
	}
	giver := guard.NewGiver(m.Source)
	// The Cluster goes last, so its pause covers all the others.
	for _, entry := range slices.Backward(m.record.Objects) {
		if entry.Namespace == "" {
			continue
		}
		if err := m.retry(ctx, func(ctx context.Context) error { return releaseObject(ctx, m.Source, giver, entry) }); err != nil {
			return err
		}
	}
	return m.advance(ctx, Released)
}

func (m *mover) resume(ctx context.Context) error {
	m.Progress.Note("unpausing the cluster")
	if err := m.retry(ctx, m.unpause); err != nil {
		return err
	}
	if err := watch.Until(ctx, m.Progress, m.resumeHosts); err != nil {
		return err
	}
	return m.advance(ctx, Moved)
}

func (m *mover) advance(ctx context.Context, phase Phase) error {
	return m.retry(ctx, func(ctx context.Context) error { return m.record.advance(ctx, m.Target, phase) })
}

func (m *mover) retry(ctx context.Context, operation func(context.Context) error) error {
	return watch.Retry(ctx, m.Progress, operation)
}

// state tells the operator what an interrupted move has left.
func (m *mover) state() string {
	switch m.phase() {
	case Copying:
		return fmt.Sprintf("At least %d of %d objects are copied. Nothing was deleted. Unpause neither cluster.", m.copied, len(m.record.Objects))
	case Copied:
		return "Every object is copied, and some originals may be deleted. Never unpause the bootstrap cluster: it would make machines again."
	case Released:
		return "The objects are on the management cluster alone, which may still be paused."
	default:
		return "Nothing was copied or deleted."
	}
}
