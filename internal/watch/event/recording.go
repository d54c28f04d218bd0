package event

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"coppice.dev/coppice/internal/harmless"
)

// Write writes events as JSON, one a line, in one call: a process that is killed loses no more than that.
func Write(w io.Writer, events []Event) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, e := range events {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	_, err := w.Write(harmless.JSON(lines.Bytes()))
	return err
}

// ErrCut says that a recording has no end. All before the cut was read.
var ErrCut = errors.New("the recording was cut off")

var errForeign = errors.New("it is not a recording of coppice: make one with --record")

// Read passes a recording to each, in the batches that it was written in.
func Read(r io.Reader, each func([]Event) error) error {
	lines := bufio.NewReader(r)
	if first, err := lines.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if string(first) != "{" {
		return errForeign
	}
	var batch []Event
	for number := 1; ; number++ {
		line, readErr := lines.ReadBytes('\n')
		last := errors.Is(readErr, io.EOF)
		if readErr != nil && !last {
			return readErr
		}
		e, err := parse(line, number)
		if err != nil && number == 1 {
			return err
		}
		if len(batch) > 0 && (err != nil || !e.Time.Equal(batch[0].Time)) {
			if err := each(batch); err != nil {
				return err
			}
			batch = nil
		}
		switch {
		case err != nil && last:
			return ErrCut
		case err != nil:
			return err
		}
		if batch = append(batch, e); e.Type == End {
			return each(batch)
		}
	}
}

func parse(line []byte, number int) (Event, error) {
	var e Event
	err := json.Unmarshal(line, &e)
	switch {
	case number == 1 && e.Format > Format:
		return e, fmt.Errorf("it has format %d, and this coppice reads format %d: use a newer one", e.Format, Format)
	case number == 1 && (err != nil || e.Type != Start || e.Format != Format):
		return e, errForeign
	case err != nil, e.Time.IsZero(), e.Type == Changed && e.Object == nil, e.Type == Summed && e.Summary == nil:
		return e, fmt.Errorf("line %d is damaged: delete it to play the rest", number)
	}
	return e, nil
}
