package postgres

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/expiry"
)

func TestAnEdgeInTheMiddleOfAChainTakesFewRoundTripsAndClosesNoCycle(t *testing.T) {
	const links = 300
	w := new(wire)
	e := newEngine(t, openStore(t, Config{}, connections(1), w.install), engineConfig{})
	link := func(i int, above ...int) object {
		o := object{Key: fmt.Sprint(i), Policy: inAnHour}
		for _, target := range above {
			if i%2 == 0 {
				o.Owners = append(o.Owners, fmt.Sprint(target))
			} else {
				o.Uses = append(o.Uses, fmt.Sprint(target))
			}
		}
		return o
	}
	// Two chains. A link of the second has more referrers than are fetched ahead, and goes on by the last.
	const middle, wide = links / 2, links * 3 / 4
	must(t, e.Update(t.Context(), func(tx *engineTx) (err error) {
		for i := range links {
			if i == 0 || i == middle {
				err = errors.Join(err, tx.Put(link(i)))
				continue
			}
			for leaf := 0; i == wide+1 && leaf <= fewReferrers; leaf++ {
				err = errors.Join(err, tx.Put(link(i+links+2*leaf, wide)))
			}
			err = errors.Join(err, tx.Put(link(i, i-1)))
		}
		return err
	}))
	if trips := w.trips(t, func() error { return e.Put(t.Context(), link(middle, middle-1)) }); trips > 50 {
		t.Errorf("joining the chains took %d round trips", trips)
	}
	for _, top := range []int{0, middle} {
		wantErr(t, e.Put(t.Context(), link(top, links-1)), expiry.ErrCycle)
	}
}

func TestANewEdgeOfAnOwnerOfManyDoesNotLockThemAll(t *testing.T) {
	const uses, dependents = 30, 200
	s := openStore(t, Config{})
	e := newEngine(t, s, engineConfig{})
	owner := object{Key: "owner", Policy: inAnHour}
	must(t, e.Update(t.Context(), func(tx *engineTx) error {
		err := tx.Put(owner)
		for i := range uses {
			err = errors.Join(err, tx.Put(object{Key: fmt.Sprint("used/", i), Policy: inAnHour}))
		}
		for i := range dependents {
			err = errors.Join(err, tx.Put(object{Key: fmt.Sprint(i), Policy: inAnHour, Owners: []string{owner.Key}}))
		}
		return err
	}))
	ctx, _ := beginTx(t, s, pgx.ReadCommitted)
	must(t, e.Hold(ctx, fmt.Sprint(dependents-1), "locked"))

	for i := range uses {
		owner.Uses = append(owner.Uses, fmt.Sprint("used/", i))
	}
	limited, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, e.Put(limited, owner))
}
