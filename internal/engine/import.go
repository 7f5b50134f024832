package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/internal/stream"
)

// A batch of an import ends at either of these.
const (
	batchItems = 2048
	batchBytes = 4 << 20
)

// An importer is one call of Import.
type importer struct {
	*Engine
	in     *stream.Reader
	decode func([]byte) (any, error)
	stamp  uint64          // of the header, as this import left it
	claims []record.Ticket // no more than the source had workers for
}

// Import is that of package expiry. decode returns a value as the backend keeps it.
func (e *Engine) Import(ctx context.Context, r io.Reader, decode func([]byte) (any, error)) error {
	in, err := stream.NewReader(r)
	if err != nil {
		return err
	}
	defer e.delivery.Changed()
	im := importer{Engine: e, in: in, decode: decode}
	for _, step := range []func(context.Context) error{im.begin, im.erase, im.load, im.checkEdges, im.finish} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// begin pauses the engine, and closes it to other changes. Unless it takes over from
// another import, the engine must be empty. It looks before, so that a refusal changes
// nothing, and again after, since an object may have come in between.
func (im *importer) begin(ctx context.Context) error {
	var was record.Header
	err := im.view(ctx, driver.Hint{Own: true}, func(t *rules.Tx) error {
		was.Importing = t.Importing()
		return nil
	})
	if err == nil && !was.Importing {
		err = im.checkEmpty(ctx)
	}
	if err != nil {
		return err
	}
	may := func(t *rules.Tx) error { return t.MayImport(im.in.Whose()) }
	if err := im.editHeader(ctx, may, func(t *rules.Tx) { was = t.BeginImport() }); err != nil || was.Importing {
		return err
	}
	if err := im.checkEmpty(ctx); err != nil {
		ctx, cancel := im.delivery.Bounded(context.WithoutCancel(ctx))
		defer cancel()
		return errors.Join(err, im.editHeader(ctx, im.mayGoOn, func(t *rules.Tx) { t.CancelImport(&was) }))
	}
	return nil
}

func (im *importer) checkEmpty(ctx context.Context) error {
	return im.eachPage(ctx, driver.Filter{}, func(page []record.Record) error {
		return refusal.Invalidf("the engine has objects, such as %q; import into one that has none", page[0].Key)
	})
}

// eachPage calls visit with each page of a scan that is not empty.
func (im *importer) eachPage(ctx context.Context, f driver.Filter, visit func([]record.Record) error) error {
	f.Own = true
	for cursor := (driver.Cursor{}); !cursor.Done; {
		page, err := im.backend.Scan(ctx, &f, &cursor)
		if err == nil && len(page.Records) > 0 {
			err = visit(page.Records)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) mayGoOn(t *rules.Tx) error { return t.MayGoOnImporting(im.stamp) }

// editHeader runs a transaction that changes the header, and notes the new stamp.
func (im *importer) editHeader(ctx context.Context, may func(*rules.Tx) error, edit func(*rules.Tx)) error {
	var stamp uint64
	err := im.updateIf(ctx, driver.Hint{Gate: driver.Exclusive}, may, func(t *rules.Tx) error {
		edit(t)
		stamp = t.Stamp()
		return nil
	})
	im.stamp = stamp
	return err
}

// piece runs any other transaction of the import, which another import waits for.
func (im *importer) piece(ctx context.Context, keys []string, fn func(*rules.Tx) error) error {
	return im.updateIf(ctx, driver.Hint{Own: true, Gate: driver.Shared, Keys: keys}, im.mayGoOn, fn)
}

// erase deletes the engine's controls and journal, and what an earlier import has left.
func (im *importer) erase(ctx context.Context) error {
	if err := im.editHeader(ctx, im.mayGoOn, func(t *rules.Tx) { t.ImportHeader(new(record.Header)) }); err != nil {
		return err
	}
	err := im.eachPage(ctx, driver.Filter{Claims: true}, func(page []record.Record) error {
		keys := make([]string, len(page))
		for i := range page {
			keys[i] = page[i].Key
		}
		return im.piece(ctx, keys, func(t *rules.Tx) error {
			for _, key := range keys {
				t.Erase(key)
			}
			return nil
		})
	})
	for from := "\x00"; from != "" && err == nil; {
		var next string
		err = im.piece(ctx, nil, func(t *rules.Tx) error {
			next = t.EraseSomeNotes(from)
			return nil
		})
		from = next
	}
	return err
}

// load stores the stream's items. It reads each batch while the last is being stored.
func (im *importer) load(ctx context.Context) error {
	stored := make(chan error, 1)
	stored <- nil
	for {
		batch, err := im.readBatch()
		if err = cmp.Or(<-stored, err); err != nil || len(batch) == 0 {
			return err
		}
		go func() { stored <- im.store(ctx, batch) }()
	}
}

// readBatch returns the next items, and none at the end.
func (im *importer) readBatch() (batch []stream.Item, err error) {
	for size := 0; len(batch) < batchItems && size < batchBytes; {
		item, err := im.in.Next()
		if errors.Is(err, stream.ErrEnd) {
			break
		}
		if err != nil {
			return nil, err
		}
		if r := item.Record; r != nil {
			data, _ := r.Value.([]byte)
			r.Value, err = im.decode(data)
			if err != nil {
				return nil, im.in.Refuse(fmt.Errorf("object %q: %w", r.Key, err))
			}
			if r.Claim.Active() {
				im.claims = append(im.claims, r.Ticket())
			}
		}
		batch, size = append(batch, item), size+item.Bytes
	}
	return batch, nil
}

func (im *importer) store(ctx context.Context, batch []stream.Item) error {
	keys := make([]string, 0, len(batch))
	for _, item := range batch {
		if item.Record != nil {
			keys = append(keys, item.Record.Key)
		}
	}
	return im.piece(ctx, keys, func(t *rules.Tx) error {
		for _, item := range batch {
			if item.Record == nil {
				t.ImportNote(item.Name, item.Note)
			} else if err := t.ImportRecord(item.Record); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkEdges refuses a stream whose edges and counts disagree. The reader can tell only
// that they do, so the store is searched for an object to name.
func (im *importer) checkEdges(ctx context.Context) error {
	if im.in.Summary().Balanced {
		return nil
	}
	err := im.eachPage(ctx, driver.Filter{ByKey: true}, func(page []record.Record) error {
		return im.view(ctx, driver.Hint{Own: true, BareReferrers: true}, func(t *rules.Tx) (err error) {
			for i := 0; i < len(page) && err == nil; i++ {
				err = t.CheckEdges(&page[i])
			}
			return err
		})
	})
	if err != nil && !errors.Is(err, refusal.ErrInvalid) {
		return err
	}
	return im.in.Refuse(cmp.Or(err, errors.New("the objects' edges and counts disagree")))
}

// finish puts the stream's controls in force, and ends its claims, which needs them.
func (im *importer) finish(ctx context.Context) error {
	summary := im.in.Summary()
	if err := im.backend.SkipIDs(ctx, summary.LastID); err != nil {
		return err
	}
	// A Rotator may have taken the name meanwhile.
	may := func(t *rules.Tx) error { return cmp.Or(im.mayGoOn(t), t.MayImport(im.in.Whose())) }
	if err := im.editHeader(ctx, may, func(t *rules.Tx) { t.ImportHeader(&summary.Header) }); err != nil {
		return err
	}
	if err := inPieces(ctx, im, summary.Behind, (*rules.Tx).AskToRevise); err != nil {
		return err
	}
	err := inPieces(ctx, im, im.claims, func(t *rules.Tx, claim record.Ticket) {
		t.Settle(&rules.Result{Ticket: claim, Outcome: rules.Abandoned}, t.Now())
	})
	if err != nil {
		return err
	}
	return im.editHeader(ctx, im.mayGoOn, (*rules.Tx).EndImport)
}

// inPieces calls do with each of all, in transactions of bounded size.
func inPieces[T any](ctx context.Context, im *importer, all []T, do func(*rules.Tx, T)) error {
	for some := range slices.Chunk(all, im.rules.Traits.StepSize) {
		err := im.piece(ctx, nil, func(t *rules.Tx) error {
			for _, v := range some {
				do(t, v)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
