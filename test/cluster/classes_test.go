package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/store/postgres"
)

var onceSuperseded = retention.Since(retention.Superseded, time.Duration(0))

// define defines the class "c", which a revision hardly pauses.
func (c *cluster) define(revision int, p retention.Policy, keepLast int) {
	c.t.Helper()
	_, err := c.Define(c.t.Context(), expiry.Class{Name: "c", Revision: revision, Policy: p, Keep: retention.Keep{Last: keepLast}, Wait: time.Millisecond})
	must(c.t, err)
}

func (c *cluster) awaitCatchUp() {
	c.t.Helper()
	eventually(c.t, "the catch-up to end", func() bool { s := c.stats(); return !s.Behind && s.Pauses == 0 })
}

// member returns the nth of a group of the class "c". All were created long ago.
func member(group string, n int) object {
	created := retention.Marks{retention.Created: time.Unix(int64(1000+n), 0)}
	return object{Key: fmt.Sprint(group, "/", n), Class: "c", Group: group, Marks: created}
}

func TestAMemberThatIsCommittedAfterTheCatchUpWithAnOldRevisionIsFound(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.define(1, retention.Never(), 0)
	c.start(2)
	must(t, c.Put(t.Context(), object{Key: "early", Class: "c"}))
	ctx, tx := c.begin(pgx.ReadCommitted)
	must(t, c.Put(ctx, object{Key: "late", Class: "c"}))
	c.define(2, overdue, 0)
	c.awaitObjects(0)
	c.awaitCatchUp()
	must(t, tx.Commit(ctx))
	eventually(t, "the late member to go", func() bool { return c.count("late") == 1 })
}

func TestAMemberThatIsCommittedWithAnOldShorterPolicyGetsTheNewOne(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.define(1, overdue, 0)
	c.start(2)
	ctx, tx := c.begin(pgx.RepeatableRead)
	must(t, c.Put(ctx, object{Key: "late", Class: "c"}))
	c.define(2, retention.Never(), 0)
	c.awaitCatchUp()
	must(t, tx.Commit(ctx))
	eventually(t, "the late member to be revised", func() bool { return c.stats().Live == 1 })
	c.wantCount("", 0)
}

func TestAMemberThatIsCommittedAfterItsClassGotAKeepTakesItsPlace(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.define(1, retention.Never(), 0)
	c.start(2)
	must(t, c.Put(t.Context(), member("db", 1)))
	ctx, tx := c.begin(pgx.ReadCommitted)
	must(t, c.Put(ctx, member("db", 2)))
	c.define(2, onceSuperseded, 1)
	c.awaitCatchUp()
	must(t, tx.Commit(ctx))
	eventually(t, "the older member to go", func() bool { return c.count("db/1") == 1 })
	c.settle()
	c.wantCount("db/2", 0)
}

func TestANewKeepDoesNotCountOnAMemberThatAnOpenTransactionRemoves(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.define(1, retention.Never(), 0)
	c.start(1)
	for _, o := range []object{member("db", 1), member("db", 2), member("web", 1), member("web", 2)} {
		must(t, c.Put(t.Context(), o))
	}
	ctx, tx := c.begin(pgx.ReadCommitted)
	must(t, c.Remove(ctx, "db/2"))
	c.define(2, onceSuperseded, 1)
	eventually(t, "the other group to be judged", func() bool { return c.count("web/1") == 1 })
	c.settle()
	must(t, tx.Commit(ctx))
	c.awaitCatchUp()
	c.settle()
	c.wantCount("db/", 0)
}

// drainingOwner sets up an owner of the class "c" that is draining, with a child that is too,
// and a grandchild that is due. Delivery is not running.
func (c *cluster) drainingOwner() {
	c.t.Helper()
	ctx, never := c.t.Context(), retention.Never()
	c.define(1, overdue, 0)
	must(c.t, errors.Join(c.Put(ctx, object{Key: "owner", Class: "c"}),
		c.Put(ctx, object{Key: "child", Policy: never, Owners: []string{"owner"}}),
		c.Put(ctx, object{Key: "grandchild", Policy: never, Owners: []string{"child"}, Holds: []string{"h"}})))
	_, err := c.RunDue(ctx)
	must(c.t, errors.Join(err, c.Release(ctx, "grandchild", "h")))
}

func TestAnOpenTransactionThatHasADrainingOwnerHoldsUpNoRevisionAndLosesNoDescendant(t *testing.T) {
	t.Parallel()
	effort.OnlyLong(t) // RunDue tries for a second to get the owner
	c := newCluster(t)
	c.drainingOwner()
	ctx, tx := c.begin(pgx.ReadCommitted)
	must(t, c.Hold(ctx, "owner", "h"))
	c.define(2, retention.Never(), 0)
	must(t, c.HoldPrefix(t.Context(), "other/", "h")) // whose task comes between those that are put off
	eventually(t, "the revision's wait to end", func() bool { return c.stats().Pauses == 0 })
	_, err := c.RunDue(t.Context())
	must(t, errors.Join(err, tx.Commit(ctx)))
	c.start(1)
	eventually(t, "all to be rescued", func() bool { s := c.stats(); return s.Live == s.Objects && !s.Behind })
	c.wantCount("grandchild", 0)
}

// In each round a group has a good member, and two newer ones that are removed at once on
// different replicas, while a third puts an older one. Neither Remove may count on the
// member that the other takes.
func TestRacingPutsAndRemovesLeaveTheLastGoodMemberKept(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.define(1, retention.Since(retention.Superseded, time.Hour), 1)
	c.start(1)
	ctx, other := t.Context(), c.open(postgres.Config{})
	for round := range effort.Pick(3, 10, 50) {
		good := member("db", 10*round+1)
		newer, newest, older := member("db", 10*round+2), member("db", 10*round+3), member("db", 10*round)
		race(t, func() error { return c.Put(ctx, good) }, func() error { return other.Put(ctx, newer) }, func() error { return other.Put(ctx, newest) })
		race(t, func() error { return c.Remove(ctx, newer.Key) }, func() error { return other.Remove(ctx, newest.Key) }, func() error { return c.Put(ctx, older) })
		for s, err := range c.List(ctx, expiry.Query{Group: "db"}) {
			must(t, err)
			if kept := s.Deadline.IsZero(); kept != (s.Key == good.Key) {
				t.Fatalf("in round %d, %s is kept: %t; only %s should be", round, s.Key, kept, good.Key)
			}
		}
	}
}

// Delivery may take a member that a Put has superseded before the Remove that follows. But
// once that has returned and the member is kept, it must stay.
func TestNoMemberIsClaimedOnAVerdictThatARemoveHasOvertaken(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.define(1, onceSuperseded, 1)
	c.start(2)
	ctx := t.Context()
	var saved []string
	for round := range effort.Pick(3, 10, 50) {
		group := fmt.Sprint("g", round)
		good, bad := member(group, 1), member(group, 2)
		must(t, errors.Join(c.Put(ctx, good), c.Put(ctx, bad), c.Remove(ctx, bad.Key)))
		s, err := c.Get(ctx, good.Key)
		switch {
		case errors.Is(err, expiry.ErrNotFound) || s.Phase == expiry.Expiring:
		case err != nil || s.Phase != expiry.Live:
			t.Fatalf("%s is %s after the Remove, with error %v", good.Key, s.Phase, err)
		default:
			saved = append(saved, good.Key)
		}
	}
	c.awaitObjects(len(saved))
	c.settle()
	for _, key := range saved {
		c.wantCount(key, 0)
	}
}

func TestTransactionsThatTakeTwoGroupsInOppositeOrderDoNotWaitForEver(t *testing.T) {
	t.Parallel()
	effort.OnlyLong(t) // the server takes a second to see a deadlock
	c := newCluster(t)
	c.define(1, onceSuperseded, 9)
	cross := func(first, second object) func() error {
		ctx, tx := c.begin(pgx.ReadCommitted)
		must(t, c.Put(ctx, first))
		return func() error {
			limited, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			err := c.Put(limited, second)
			if pgErr := new(pgconn.PgError); errors.As(err, &pgErr) && pgErr.Code == "40P01" {
				return tx.Rollback(ctx)
			}
			return errors.Join(err, tx.Commit(ctx))
		}
	}
	race(t, cross(member("a", 1), member("b", 1)), cross(member("b", 2), member("a", 2)))
	if n := c.stats().Objects; n != 2 {
		t.Errorf("there are %d objects, want the 2 of one transaction", n)
	}
}

// race makes the calls side by side. All must succeed.
func race(t *testing.T, calls ...func() error) {
	t.Helper()
	errs := make([]error, len(calls))
	var calling sync.WaitGroup
	for i, call := range calls {
		calling.Go(func() { errs[i] = call() })
	}
	calling.Wait()
	must(t, errors.Join(errs...))
}
