//go:build unix

package fuzz

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/retention"
)

// A process is a worker that this test started.
type process struct {
	t    *testing.T
	cmd  *exec.Cmd
	kill func() // and wait for its last note
}

// startWorker starts a process, and calls record for each of its notes.
func startWorker(t *testing.T, orders workerOrders, record func(note)) *process {
	t.Helper()
	text, err := json.Marshal(orders)
	must(t, err)
	program, err := os.Executable()
	must(t, err)
	notes, journal, err := os.Pipe()
	must(t, err)
	defer journal.Close()
	var output bytes.Buffer
	cmd := exec.Command(program, "-test.run=^TestWorkerProcess$")
	cmd.Env = append(os.Environ(), workerVariable+"="+string(text))
	cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = []*os.File{journal}, &output, &output
	_, err = cmd.StdinPipe() // cmd keeps it open
	must(t, err)
	must(t, cmd.Start())

	var reading sync.WaitGroup
	reading.Go(func() {
		defer notes.Close()
		for in := json.NewDecoder(notes); in.More(); {
			var n note
			if err := in.Decode(&n); err != nil {
				t.Errorf("worker %d: %v", orders.Number, err)
				return
			}
			record(n)
		}
	})
	p := &process{t: t, cmd: cmd}
	p.kill = sync.OnceFunc(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // ProcessState tells how it ended
		reading.Wait()
		if cmd.ProcessState.Exited() || strings.Contains(output.String(), "DATA RACE") || t.Failed() {
			t.Errorf("worker %d: %v\n%.3000s", orders.Number, cmd.ProcessState, &output)
		}
	})
	t.Cleanup(p.kill)
	return p
}

func (p *process) signal(s os.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(s))
}

// finish delivers all that the workers have left to fall due, and audits the ledger.
func finish(t *testing.T, at *site, l *ledger, batchSize int) {
	t.Helper()
	w := newWorker(t, at, batchSize, l.add)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = w.e.Run(ctx) })
	await(t, "the last delivery", func() bool {
		s, err := w.e.Stats(ctx)
		must(t, err)
		return s.Expiring == 0 && !s.Behind && (s.NextWake.IsZero() || s.NextWake.Sub(s.Now) > day)
	})
	stop()
	running.Wait()
	left := make(map[string]status)
	for s, err := range w.e.List(t.Context(), expiry.Query{}) {
		must(t, err)
		left[s.Key] = s
	}
	l.audit(t, left)
	if journal := readJournal(t, w.e); len(journal) > 0 {
		l.auditJournal(t, journal, left)
	}
	holds := l.matching(func(n note) bool { return n.Call == hold && n.What == acknowledged })
	t.Logf("%d calls were acknowledged (%d holds), %d came too late and %d failed; %d handlers began and %d succeeded; %d objects are left",
		l.count(acknowledged), len(holds), l.count(tooLate), l.count(errored), l.count(began), l.count(succeeded), len(left))
}

// operate makes calls on the workers' Engine, and then leaves the store to them.
func operate(t *testing.T, at *site, calls func(*expiry.Engine[string]) error) {
	t.Helper()
	must(t, calls(newWorker(t, at, 1, func(note) {}).e))
	at.close()
}

// startUntil starts a worker, and waits for the nth of its notes that match.
func startUntil(t *testing.T, l *ledger, orders workerOrders, n int, match func(note) bool) (p *process, nth note) {
	t.Helper()
	reached := make(chan note, 1)
	p = startWorker(t, orders, func(next note) {
		if l.add(next); match(next) {
			if n--; n == 0 {
				reached <- next
			}
		}
	})
	select {
	case nth = <-reached:
	case <-time.After(patience):
		t.Fatalf("worker %d made no progress", orders.Number)
	}
	return p, nth
}

// killAt starts a worker, and kills it just after the nth of its notes that match.
func killAt(t *testing.T, at *site, l *ledger, number uint64, n int, delay time.Duration, match func(note) bool) {
	t.Helper()
	p, _ := startUntil(t, l, workerOrders{Address: at.address, Number: number, Pause: 10 * time.Millisecond}, n, match)
	time.Sleep(delay)
	p.kill()
}

// onRealTime makes the server's clock decide, and leases lapse.
func (s *site) onRealTime(lease time.Duration) {
	s.Postgres.EngineClock, s.Postgres.Lease, s.Postgres.Poll = false, lease, 50*time.Millisecond
}

// prepareForKills switches the journal on. On PostgreSQL it skips all but the long run.
func prepareForKills(t *testing.T, at *site) {
	t.Helper()
	if at.URL != "" {
		// The server ends a transaction that is idle for a lease, and no call may fail
		// here. So the lease outlasts any pause of a busy machine, and is slow to wait out.
		effort.OnlyLong(t)
		at.onRealTime(10 * time.Second)
	}
	operate(t, at, func(e *expiry.Engine[string]) error { return e.SetJournal(t.Context(), retention.Never()) })
}

// startsWrite leaves out Touches, which come in such numbers that a worker would do little else.
func startsWrite(n note) bool { return n.What == tried && n.Call != touch }

func TestKillLosesNoAcknowledgedCallAndDeliversNothingEarly(t *testing.T) {
	if testing.Short() {
		t.Skip("starts real processes")
	}
	kills := orSoak(effort.Pick(4, 4, 12), 100)
	// The kills take turns to follow the start of a write, a handler, a dependent's handler and a Touch.
	triggers := []func(note) bool{
		startsWrite,
		func(n note) bool { return n.What == began },
		func(n note) bool { return n.What == began && strings.Contains(n.Key, "/") },
		func(n note) bool { return n.What == tried && n.Call == touch },
	}
	onEachStore(t, func(t *testing.T, at *site) {
		prepareForKills(t, at)
		l, rng := newLedger(), rand.New(rand.NewPCG(1, 2))
		var inWrite, inHandler, inCascade int
		for i := range kills {
			number := uint64(1 + i)
			killAt(t, at, l, number, 1+rng.IntN(40), time.Duration(rng.IntN(2000))*time.Microsecond, triggers[i%len(triggers)])
			write, handler, cascade := l.underWay(number)
			for count, hit := range map[*int]bool{&inWrite: write, &inHandler: handler, &inCascade: cascade} {
				if hit {
					*count++
				}
			}
		}
		t.Logf("of %d kills, %d came in a write, %d in a handler and %d in a cascade", kills, inWrite, inHandler, inCascade)
		l.wantNoErrors(t)
		finish(t, at, l, 1)
	})
}

func TestKillLiftsNoPauseAndRefillsNoBrake(t *testing.T) {
	effort.OnlyLong(t)
	const limit, allowed = 40, 10
	onEachStore(t, func(t *testing.T, at *site) {
		at.onRealTime(10 * time.Second)
		ctx, l, number := t.Context(), newLedger(), uint64(0)
		// runUntil kills one worker after another, each after so many writes.
		runUntil := func(n int, done func(expiry.Controls) bool) {
			await(t, "the controls to change", func() (ok bool) {
				number++
				killAt(t, at, l, number, n, 0, startsWrite)
				operate(t, at, func(e *expiry.Engine[string]) error {
					c, err := e.Controls(ctx)
					ok = done(c)
					return err
				})
				return ok
			})
		}
		wantAtMost := func(most int) {
			t.Helper()
			events := make(map[string]bool)
			for _, n := range l.matching(func(n note) bool { return n.What == began }) {
				events[fmt.Sprint(n.Key, n.Stage)] = true
			}
			if len(events) > most {
				t.Fatalf("%d events began, want at most %d", len(events), most)
			}
		}
		paused := func(c expiry.Controls) bool { return len(c.Pauses) == 1 }

		operate(t, at, func(e *expiry.Engine[string]) error {
			return errors.Join(e.Pause(ctx, "deploy"), e.SetBrake(ctx, expiry.Brake{Max: limit, Per: day}))
		})
		runUntil(15, paused)
		wantAtMost(0)
		operate(t, at, func(e *expiry.Engine[string]) error { return e.Resume(ctx, "deploy") })
		runUntil(25, paused)
		wantAtMost(limit)
		operate(t, at, func(e *expiry.Engine[string]) error {
			return e.Allow(ctx, expiry.Allowance{N: allowed, Until: time.Now().Add(day)})
		})
		runUntil(10, func(c expiry.Controls) bool { return paused(c) && (len(c.Allowances) == 0 || c.Allowances[0].N == 0) })
		wantAtMost(limit + allowed)
		operate(t, at, func(e *expiry.Engine[string]) error {
			return errors.Join(e.SetBrake(ctx, expiry.Brake{}), e.Resume(ctx, expiry.BrakePause))
		})
		finish(t, at, l, 1)
	})
}

// A fleet is replicas on one database.
type fleet struct {
	*testing.T
	site     *site
	ledger   *ledger
	operator *worker // takes calls, and delivers nothing
	replicas map[uint64]*process
	started  uint64
}

func (f *fleet) add() {
	f.started++
	number := f.started
	f.replicas[number] = startWorker(f.T, workerOrders{Address: f.site.address, Number: number, Pause: 100 * time.Millisecond}, f.ledger.add)
	f.awaitNote("a replica's first write", func(n note) bool { return n.Worker == number && n.What == acknowledged })
}

func (f *fleet) awaitNote(what string, match func(note) bool) note {
	f.Helper()
	var notes []note
	await(f.T, what, func() bool {
		notes = f.ledger.matching(match)
		return len(notes) > 0
	})
	return notes[0]
}

// stall returns a new object's key, and the number of a replica that stays in its handler.
//
// Only a first attempt stalls. On a busy machine its lease may be over before it
// begins, and then another object is tried.
func (f *fleet) stall(prefix, value string) (key string, replica uint64) {
	f.Helper()
	for try := range 10 {
		key := fmt.Sprint(prefix, ".", try)
		if !f.operator.put(object{Key: key, Value: value}, time.Now()) {
			f.Fatalf("cannot put %s", key)
		}
		n := f.awaitNote("a handler of "+key, func(n note) bool { return n.Key == key && n.Claim != 0 && n.What != began })
		switch n.What {
		case acted:
			return key, n.Worker
		case failed: // as it would for ever
			await(f.T, "a hold on "+key, func() bool { return f.operator.hold(key) })
		}
	}
	f.Fatal("no first attempt began within its lease")
	return "", 0
}

func (f *fleet) killOne(prefix string) {
	key, number := f.stall(prefix, stallsOnce)
	f.replicas[number].kill()
	delete(f.replicas, number)
	f.awaitNote("another replica to take over", func(n note) bool { return n.Key == key && n.What == succeeded })
	f.add()
}

// freezeOne holds an object whose handler is frozen. That one then reports success.
func (f *fleet) freezeOne(prefix string) {
	key, number := f.stall(prefix, stalls)
	p := f.replicas[number]
	p.signal(syscall.SIGSTOP)
	await(f.T, "the frozen replica's claim to lapse", func() bool { return f.operator.hold(key) })
	p.signal(syscall.SIGCONT)
	f.awaitNote("the thawed handler to stop", func(n note) bool { return n.Key == key && n.What == gaveUp })
}

// restartDatabase keeps the server away for longer than a lease, and waits until
// every replica both writes and delivers again.
func (f *fleet) restartDatabase(server *pgtest.Server, halt func()) {
	halt()
	time.Sleep(f.site.Postgres.Lease + time.Second/2)
	server.Start(f.T)
	back := time.Now()
	for number := range f.replicas {
		for _, what := range []string{acknowledged, succeeded} {
			f.awaitNote("a replica to recover", func(n note) bool { return n.Worker == number && n.What == what && n.At.After(back) })
		}
	}
	f.site.pool.Reset() // so that the operator meets no dead connection
}

func TestReplicasDeliverEveryObjectAndNoneThatIsHeld(t *testing.T) {
	effort.OnlyLong(t)
	t.Parallel()
	server := pgtest.NewServer(t)
	at := newSite(t, address{URL: server.URL()})
	at.onRealTime(3 * time.Second)
	f := &fleet{T: t, site: at, ledger: newLedger(), replicas: make(map[uint64]*process)}
	f.operator = newWorker(t, at, 1, f.ledger.add)
	for range 3 {
		f.add()
	}
	for round := range orSoak(1, 6) {
		f.killOne(fmt.Sprint("killed-", round))
		f.freezeOne(fmt.Sprint("frozen-", round))
		f.restartDatabase(server, []func(){server.Crash, server.Stop}[round%2])
	}
	for _, p := range f.replicas {
		p.kill()
	}
	finish(t, at, f.ledger, 1)
}
