package expiry

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/lapse/lapse/internal/forecast"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
)

// A ForecastQuery says what [Engine.Forecast] should show.
type ForecastQuery struct {
	Until         time.Time // required
	Prefix, Class string    // only the events of objects with this prefix; of this class
	With          []Class   // as if these were in force, whatever their Revision
}

// Forecast is the dry run. It yields, in order of delivery, the events that would come by
// q.Until if no call were made, no pause, brake, Grace, Rate or Window held them up, and
// each handler succeeded at once. So it knows owners, users, holds and groups, and stages
// whether or not there is an OnStage. It leaves out the handlers that are running. A
// q.Class that does not exist selects nothing: to catch a typo, ask [Engine.Class] first.
//
// It changes nothing, and its loop may call the Engine. It runs the same rules as delivery,
// and is exact if nothing changes meanwhile. Its time and memory follow all the events up
// to Until, whatever q selects of them, and the size of the classes in q.With.
//
// An event whose value does not decode comes with an error, and the forecast goes on. Any
// other error is the last thing yielded.
func (e *Engine[V]) Forecast(ctx context.Context, q ForecastQuery) iter.Seq2[Event[V], error] {
	return func(yield func(Event[V], error) bool) {
		play, err := q.check()
		if err != nil {
			yield(Event[V]{}, opError("forecast", err))
			return
		}
		for claimed, err := range e.engine.Forecast(ctx, play) {
			if err != nil {
				yield(Event[V]{}, opError("forecast", err))
				return
			}
			if !strings.HasPrefix(claimed.Key, q.Prefix) || q.Class != "" && claimed.Class != q.Class {
				continue
			}
			ev, err := e.event(&claimed)
			if !yield(ev, keyError("forecast", ev.Key, err)) {
				return
			}
		}
	}
}

func (q *ForecastQuery) check() (forecast.Query, error) {
	play := forecast.Query{Until: record.Sooner(record.At(q.Until), record.Last)}
	if q.Until.IsZero() || !play.Until.InRange() {
		return play, refusal.Invalidf("ForecastQuery.Until is required")
	}
	for i := range q.With {
		c := record.Class{Name: q.With[i].Name}
		c.Contents = q.With[i].contents()
		play.With = append(play.With, c)
	}
	return play, nil
}
