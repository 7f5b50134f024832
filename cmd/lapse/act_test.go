package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/expiry"
)

func TestAPauseStopsDeliveryUntilItIsResumed(t *testing.T) {
	everywhere(t, func(p *place) {
		page := aged("page", 0)
		page.Owners = []string{"book"}
		p.put(aged("book", 31), page)
		p.do("pause incident --actor ann")
		p.do("status", "Pauses 1", "incident -", "- ann")
		p.delivers()
		p.try("resume", "incidnet", "--yes").wants(exitNotFound, `"incident" of the engine`)
		p.asks("resume incident", "Due now, with what they own: 2 objects")
		p.delivers()
		p.do("resume incident --yes")
		p.delivers("book", "page")
	})
}

func TestATrippedBrakeLetsThroughWhatIsAllowed(t *testing.T) {
	widely(t, func(p *place) {
		p.put(aged("a", 34), aged("b", 33), aged("c", 32), aged("d", 31))
		p.try("brake", "--max", "2").wants(exitBadInput, "Per")
		p.do("brake --max 2 --per 1h", "at most 2 events in 1h")
		p.do("brake --max-gap 1d --json", `{"max":2,"per":"1h","max_gap":"1d"}`)
		for _, looser := range []string{"--max 3", "--max 0", "--per 1min", "--max-gap 2d", "--max-gap 0s"} {
			p.asks("brake "+looser, "Now: at most 2 events in 1h, no gap over 1d")
		}
		p.delivers()
		p.do("status", "Pauses 1", "DETAIL brake")

		p.try("allow", "1", "--yes").wants(exitBadInput, "--until")
		p.asks("allow 1 --until 1h", "Up to 1 events", "4 objects")
		p.do("allow 1 --until 1h --yes")
		p.do("status", "ALLOWED CLASS PREFIX UNTIL 1")
		p.delivers("a")
		p.do("allow 9 --until 1h --yes")
		p.do("allow 0")
		p.delivers()
		p.do("brake --max 0 --yes", "Brake: no gap over 1d")
		p.do("resume brake --yes")
		p.delivers("b", "c", "d")
	})
}

func TestHoldsKeepObjectsUntilTheyAreReleased(t *testing.T) {
	widely(t, func(p *place) {
		p.put(aged("acme/old", 31), aged("acme/new", 0), aged("other", 31))
		p.do("hold case-7 --prefix acme/ --actor ann", "covers 2 objects")
		p.do("hold audit other")
		p.do("holds", "acme/ case-7", "ann")
		p.delivers()
		p.try("expire", "acme/new", "--yes").wants(exitRefused, "held")

		p.try("hold", "audit").wants(exitBadInput, "a key or --prefix")
		p.try("hold", "audit", "other", "--prefix", "o").wants(exitBadInput, "a key or --prefix")
		p.try("release", "adit", "other", "--yes").wants(exitNotFound, `it has "audit"`)
		p.try("release", "case-7", "acme/old", "--yes").wants(exitNotFound, `on its prefix "acme/"`)
		p.try("release", "case-8", "--prefix", "acme/", "--yes").wants(exitNotFound, `it has "case-7"`)
		p.asks("release case-7 --prefix acme/", "covers 2 objects. Past their own deadline: 1.")
		p.asks("release audit other", `"other" is blocked`)
		p.delivers()
		p.do("release case-7 --prefix acme/ --yes")
		p.do("release audit other --yes")
		p.delivers("acme/old", "other")
	})
}

func TestRetryTakesAKeyOrAllThatFailedUnderAFilter(t *testing.T) {
	widely(t, func(p *place) {
		p.put(aged("a/1", 31), aged("a/2", 31), aged("a/live", 0), aged("b/1", 31), aged("b/2", 31))
		p.handle = func(context.Context, expiry.Event[string]) error { return expiry.Permanent(textError("outage")) }
		p.delivers()
		p.handle = nil

		p.try("retry", "--yes").wants(exitBadInput, "--phase failed")
		p.try("retry", "--prefix", "", "--phase", "failed", "--yes").wants(exitBadInput, "empty")
		p.asks("retry --prefix a/", `2 objects: "a/1", "a/2"`)
		p.asks("retry b/1", "outage")
		p.delivers()
		p.do("retry --prefix a/ --yes", "Retried 2 objects")
		p.do("retry b/1 --yes")
		p.delivers("a/1", "a/2", "b/1")
		p.do("retry --phase failed --yes --json", `{"count":1}`)
		p.do("retry --phase live", "Retried 0 objects")
		p.do("retry --phase failed", "Retried 0 objects")
		p.delivers("b/2")
	})
}

func TestExpireRescueAndUntrack(t *testing.T) {
	widely(t, func(p *place) {
		page := aged("page", 0)
		page.Owners = []string{"book"}
		p.put(aged("book", 0), page, aged("late", 31), aged("gone", 31), aged("doomed", 0))
		p.asks("expire book", `Its dependents go before it: "page"`)
		p.do("expire book --yes")
		p.do("rescue book", `"book" is live`)
		p.try("rescue", "late").wants(exitRefused, "due")
		p.asks("rescue late --policy 1y", `would become "1y"`)
		p.do("rescue late --policy 1y --yes", `"late" is live`)
		p.asks("untrack gone", "no handler")
		p.do("untrack gone --yes")
		p.try("untrack", "gone", "--yes").wants(exitNotFound)
		p.do("expire doomed --yes")
		p.delivers("doomed")
	})
}

func TestUntrackRemovesADamagedRecord(t *testing.T) {
	t.Parallel()
	p := newBolt(t)
	p.put(aged("direct", 0), aged("served", 0))
	db := must(bbolt.Open(p.flags[1], 0o600, nil))
	check(t, errors.Join(db.Update(func(tx *bbolt.Tx) error {
		records := tx.Bucket([]byte("engine/files")).Bucket([]byte("records"))
		return errors.Join(records.Put([]byte("direct"), nil), records.Put([]byte("served"), []byte("?")))
	}), db.Close()))
	untrack := func(key string) {
		p.try("explain", key).wants(exitFailed, "cannot be read")
		p.asks("untrack "+key, "cannot be read", "no handler")
		p.do("untrack " + key + " --yes")
		p.try("explain", key).wants(exitNotFound)
	}
	untrack("direct")

	store, end := p.open()
	defer end()
	p.serve(p.newEngine(store))
	untrack("served")
	p.do("status", "Objects 0")
}

func TestUntrackTakesNoOtherFailureForDamage(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	p.put(aged("a", 0))
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(p.flags[1])))
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/explain") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer flaky.Close()
	p.flags[1] = flaky.URL
	p.try("untrack", "a", "--yes").wants(exitFailed, "Bad Gateway")
	p.lists("", "a")
}

func TestOnATerminalOnlyAYesGoesAhead(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	p.put(aged("a", 0))
	for _, typed := range []string{"", "\n", "n\n", "yes please\n"} {
		p.on(terminal(strings.NewReader(typed)), "expire", "a").wants(exitUnconfirmed, "Go ahead? [y/N]")
	}
	p.on(console{in: strings.NewReader("y\n")}, "expire", "a").wants(exitUnconfirmed, "no terminal")
	p.delivers()
	p.on(terminal(strings.NewReader(" Y \r\n")), "expire", "a").wants(exitDone)
	p.delivers("a")
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }

func TestAnAnswerDoesNotApplyToAnObjectThatTookTheKeyMeanwhile(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	p.put(aged("a", 0))
	slowly := readerFunc(func(data []byte) (int, error) {
		if p.live.Remove(t.Context(), "a") != nil || p.live.Put(t.Context(), aged("a", 0)) != nil {
			return 0, io.EOF
		}
		return copy(data, "y\n"), nil
	})
	p.on(terminal(slowly), "expire", "a").wants(exitNotFound, "another has its key")
	p.delivers()
}

func TestProgressGoesOnlyToATerminal(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	p.put(aged("a", 25))
	plain, animated := p.do("forecast"), p.on(console{animate: true}, "forecast").wants(exitDone, "Looking ahead")
	if plain.err != "" || plain.out != animated.out {
		t.Errorf("without a terminal: %q, %q; with one: %q", plain.out, plain.err, animated.out)
	}
}
