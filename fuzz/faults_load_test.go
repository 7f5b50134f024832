package fuzz

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

const loadUnit = 20 * time.Millisecond

// addLoad puts a load, of which one object is there already, and is held for two ticks. It
// makes each attempt through try, and checks that one that fails leaves all or nothing.
func (c *churn) addLoad(at loadSite, try func(put func() error) error) {
	ctx, objects := c.t.Context(), make([]object, at.size)
	c.locked(func() {
		for i := range objects {
			key, longer := at.member(i)
			life := time.Duration(1+longer) * c.unit
			objects[i] = object{Key: key, Value: "value of " + key, Policy: retention.Relative(life)}
			c.owed[key] = &churnEvent{floor: c.now().Add(life)}
		}
	})

	held := objects[at.size/2].Key
	c.locked(func() { c.owed[held].keepers++ })
	old := object{Key: held, Value: "old", Policy: retention.Never(), Holds: []string{"legal"}}
	must(c.t, churnCall(func() error { return c.e.Put(ctx, old) }))
	c.agenda[c.ticks+2] = append(c.agenda[c.ticks+2], func() {
		c.locked(func() { c.owed[held].keepers-- })
		must(c.t, churnCall(func() error { return c.e.Release(ctx, held, "legal") }, churnGone...))
	})

	must(c.t, churnCall(func() error {
		err := try(func() error { return putAll(ctx, c.e, objects) })
		var s status
		must(c.t, churnCall(func() (err error) { s, err = c.e.Get(ctx, held); return err }))
		n, changed := c.stats().Objects, s.Value != old.Value
		if whole, absent := n == at.size && changed, n == 1 && !changed; !whole && (!absent || err == nil) {
			c.t.Fatalf("a load of %d returned %v, and left %d objects; the one that was there has the value %q", at.size, err, n, s.Value)
		}
		return err
	}))
}

// failInLoad is failEach for a script that loads objects and delivers them in batches. Only
// the transactions that aim selects fail.
func failInLoad(t *testing.T, at loadSite, pause time.Duration, aim func(driver.Hint) bool, stride int) {
	base := faultTrial{T: t, store: at.reopen(), settle: func() { time.Sleep(pause) }, aim: aim}
	failEach(base, 1, stride, func(t *faultTrial) {
		c := newChurn(t.T, loadUnit, config{Store: t.store, Clock: t.clock, Workers: cmp.Or(at.workers, 2), BatchSize: loadBatch})
		pass, stop := t.deliver(loadUnit, c.e)
		defer stop()
		c.addLoad(at, func(put func() error) error { return put() })
		c.drain(faultUnits, pass)
	})
	at.seen.want(t, at.paths...)
}

// eachMode returns a stride that takes each mode of fault, even in a script of one operation.
func eachMode() int { return effort.Pick(2, 2, 1) }

func TestStoreFaultsLeaveALoadWholeOrAbsent(t *testing.T) {
	t.Parallel()
	t.Run("bolt", func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) { failInLoad(t, boltLoadSite(t), time.Minute, isUpdate, eachMode()) })
	})
	for name, site := range postgresLoadSites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failInLoad(t, site(t), 20*time.Millisecond, isUpdate, eachMode())
		})
	}
}

// An aimedFault is the last two arguments of failInLoad.
type aimedFault struct {
	aim    func(driver.Hint) bool
	stride int
}

func TestStoreFaultsLoseNoResultThatIsSettledBesideAStep(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]aimedFault{
		"in the settling": {isOverlapped, eachMode()},
		"in any step":     {isStep, orSoak(effort.Bulk(23, 23, 5), 1)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			at := nearLoadSite(t)
			failInLoad(t, at, 20*time.Millisecond, kind.aim, kind.stride)
			at.seen.want(t, overlapped)
		})
	}
}

func TestStoreFaultsLoseNoClaimOfStepsThatOverlap(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]aimedFault{
		"in the later":       {followsFlight, eachMode()},
		"in any that claims": {func(h driver.Hint) bool { return isStep(h) && h.Queue > 0 }, orSoak(effort.Bulk(11, 11, 3), 1)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failInLoad(t, flightSite(t), 20*time.Millisecond, kind.aim, kind.stride)
		})
	}
}

// A fault that rolls back does so before the store has written anything. Here the server has
// taken the rows of a statement when it fails: the first of a load, then the second, and so on.
func TestStoreFaultsInTheServerLeaveNoPartOfALoad(t *testing.T) {
	t.Parallel()
	const raiseException = "P0001"
	for name, site := range postgresLoadSites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			at := site(t)
			trial := faultTrial{T: t, clock: clock.NewManual(t0), runDue: true}
			c := newChurn(t, loadUnit, config{Store: at.reopen(), Clock: trial.clock, BatchSize: loadBatch})
			exec := func(sql string) {
				_, err := at.pool.Exec(t.Context(), "SET LOCAL search_path TO "+at.Postgres.Schema+"; "+sql)
				must(t, err)
			}
			// A sequence keeps its count through a rollback.
			exec(`CREATE SEQUENCE countdown INCREMENT -1 MAXVALUE 1000 MINVALUE -1000000 START -1;
				CREATE FUNCTION count_down() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
					IF nextval('countdown') = 0 THEN RAISE 'on purpose'; END IF;
					RETURN NULL;
				END $$;
				CREATE TRIGGER count_down AFTER INSERT OR UPDATE ON lapse_records EXECUTE FUNCTION count_down()`)
			attempts := 0
			c.addLoad(at, func(put func() error) error {
				attempts++
				exec(fmt.Sprintf("SELECT setval('countdown', %d)", attempts))
				defer exec("SELECT setval('countdown', -1)")
				err := put()
				if refusal := new(pgconn.PgError); errors.As(err, &refusal) && refusal.Code == raiseException {
					return errors.Join(err, errChurnStore)
				}
				return err
			})
			if attempts < 3 {
				t.Errorf("%d attempts failed, want at least one in an insert and one in an update", attempts-1)
			}
			pass, _ := trial.deliver(loadUnit, c.e)
			c.drain(faultUnits, pass)
			at.seen.want(t, at.paths...)
		})
	}
}
