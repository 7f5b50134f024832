package rotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lapse/lapse/expiry"
)

// Reads take no transaction, since they are made for every token that is signed or
// verified. One that a promotion has torn is repeated.

// Active returns the active version of a series. It fails with
// [expiry.ErrNotFound] before the first version, and after Delete.
func (r *Rotator[V]) Active(ctx context.Context, series string) (Version[V], error) {
	for tried := 0; ; {
		s, err := r.series(ctx, series)
		if err == nil && s.Active == 0 {
			err = fmt.Errorf("active version %w", expiry.ErrNotFound)
		}
		if err != nil {
			return Version[V]{}, seriesError("read", series, err)
		}
		v, err := r.engine.Get(ctx, versionKey(series, s.Active))
		if err == nil && v.Value.version.State == Active {
			return v.Value.public(0), nil
		}
		if err != nil && tried == s.Active { // no promotion explains it
			return Version[V]{}, seriesError("read", series, err)
		}
		tried = s.Active
	}
}

// Published returns the versions of a series in all three states, in order of
// number. It fails with [expiry.ErrNotFound] if the series was never defined, or
// was deleted and its versions are gone.
func (r *Rotator[V]) Published(ctx context.Context, series string) ([]Version[V], error) {
	for {
		s, err := r.series(ctx, series)
		if err != nil {
			return nil, seriesError("read", series, err)
		}
		var versions []Version[V]
		count := make(map[State]int)
		for v, err := range r.engine.List(ctx, expiry.Query{Uses: seriesKey(series)}) {
			if err != nil {
				return nil, seriesError("read", series, err)
			}
			if state := v.Value.version.State; state != "" {
				versions = append(versions, v.Value.public(0))
				count[state]++
			}
		}
		if count[Active] == min(s.Active, 1) && count[Pending] <= 1 {
			slices.SortFunc(versions, func(a, b Version[V]) int { return cmp.Compare(a.Number, b.Number) })
			return versions, nil
		}
	}
}

func (r *Rotator[V]) series(ctx context.Context, name string) (series, error) {
	if err := checkName("the series", name, maxName); err != nil {
		return series{}, err
	}
	s, err := r.engine.Get(ctx, seriesKey(name))
	if errors.Is(err, expiry.ErrNotFound) {
		err = errNoSeries
	}
	return s.Value.series, err
}
