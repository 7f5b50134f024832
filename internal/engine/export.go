package engine

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/internal/stream"
)

// Export is that of package expiry. encode returns the bytes of a value as the backend
// keeps it.
func (e *Engine) Export(ctx context.Context, w io.Writer, encode func(any) ([]byte, error)) error {
	whose, err := e.whoseName(ctx)
	if err != nil {
		return err
	}
	out := stream.NewWriter(w, whose)
	lastID, err := e.backend.Dump(ctx, exporter{out, encode})
	if err != nil {
		return err
	}
	return out.Close(lastID)
}

// whoseName returns whose the name is by now.
func (e *Engine) whoseName(ctx context.Context) (whose record.Whose, err error) {
	err = e.view(ctx, driver.Hint{Own: true}, func(t *rules.Tx) error {
		whose = t.Whose()
		return nil
	})
	switch {
	case err != nil || whose != record.NobodysName:
		return whose, err
	case e.cfg.Open == nil:
		return record.EnginesName, nil
	}
	return e.whoseRecords(ctx)
}

// An exporter is the [driver.Visitor] of an export.
type exporter struct {
	*stream.Writer
	encode func(any) ([]byte, error)
}

func (x exporter) Record(r *record.Record) (err error) {
	switch {
	case errors.Is(r.Unreadable, record.ErrNewer):
		return fmt.Errorf("object %q: %w; upgrade lapse", r.Key, r.Unreadable)
	case r.Unreadable != nil:
		return fmt.Errorf("object %q: %w; Untrack deletes it", r.Key, r.Unreadable)
	case !r.Exists(): // only a claim is left, and its handler stays behind
		return nil
	}
	r.Value, err = x.encode(r.Value)
	if err != nil {
		return fmt.Errorf("object %q: %w", r.Key, err)
	}
	return x.Object(r)
}
