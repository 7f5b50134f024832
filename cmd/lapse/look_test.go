package main

import (
	"bufio"
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/operator"
	"github.com/lapse/lapse/retention"
)

func (p *place) lists(line string, want ...operator.Text) {
	p.Helper()
	var keys []operator.Text
	for _, o := range lines[operator.Object](p.do("list --json " + line)) {
		keys = append(keys, o.Key)
	}
	if !slices.Equal(keys, want) {
		p.Fatalf("list %s: %q, want %q", line, keys, want)
	}
}

func TestLookingShowsWhatThereIsAndDeliversNothing(t *testing.T) {
	everywhere(t, func(p *place) {
		held, page := aged("b/held", 40), aged("a/page", 0)
		held.Holds, page.Owners = []string{"audit"}, []string{"a/soon"}
		p.put(aged("b/due", 31), held, aged("a/soon", 28), page, aged("a/later", 10))

		p.do("status", "Engine files", "Objects 5 live 3 due 1 retrying 0 blocked 1", "Behind by 1d", "Brake none", "Journal off")
		p.do("engines", "files")
		p.do("list --held", "KEY PHASE", "b/held blocked", "30d audit")
		p.lists("", "a/later", "a/page", "a/soon", "b/due", "b/held")
		p.lists("--due-by 7d", "b/held", "b/due", "a/soon")
		p.lists("--prefix a/ --after a/later --limit 1", "a/page")
		p.lists("--owner a/soon", "a/page")
		p.do("list --limit 4", "More objects match")
		p.do("count --json --prefix b/ --phase due", `{"count":1}`)
		p.try("count", "--phase", "dead").wants(exitBadInput, `"failed"`)
		p.do("explain b/held", `It is held by "audit"`, "was set at "+held.Marks[retention.Created].UTC().Format(time.RFC3339)+".")
		p.try("explain", "nothing").wants(exitNotFound, "not found; if it has gone")

		p.do("forecast", "0 1 "+strings.Repeat("#", 20)+" ", "0 2 "+strings.Repeat("#", 40))
		p.do("forecast --events --prefix a/", "a/page - - owner-expired", "a/soon - - deadline-passed")
		if days := lines[tally](p.do("forecast --json --until 21d")); len(days) != 3 || days[1].Expiries != 2 {
			p.Errorf("the forecast is %+v", days)
		}
		p.delivers("b/due")
	})
}

func TestKeysOfAnyBytesAreShownSafelyAndCanBeTypedBack(t *testing.T) {
	widely(t, func(p *place) {
		keys := []string{"\x00\xff", "\x1b[2J", " padded ", `"quoted"`, "-dash", "a\tb\nc", `back\slash`, "ü/€?&#%", "\u009b\u202e"}
		for _, key := range keys {
			p.put(aged(key, 0))
		}
		rows := slices.Collect(strings.Lines(p.do("list").out))[1:]
		objects := lines[struct{ Key string }](p.do("list --json"))
		if len(rows) != len(keys) || len(objects) != len(keys) {
			p.Fatalf("got the rows %q", rows)
		}
		for i, row := range rows {
			shown, _, _ := strings.Cut(row, "  ")
			if shown != objects[i].Key {
				p.Errorf("the table has %s, and JSON %s", shown, objects[i].Key)
			}
			p.try("hold", "--", "typed", shown).wants(exitDone)
			p.try("explain", "--", shown).wants(exitDone, `held by "typed"`)
		}
		p.do("count --hold typed --json", `{"count":9}`)
		p.try("explain", "\x00\xff").wants(exitDone) // the bytes themselves
		p.try("explain", `"open`).wants(exitBadInput, `type "\"open"`)
	})
}

func TestNoErrorShowsAValueOrAnEscape(t *testing.T) {
	widely(t, func(p *place) {
		p.put(aged("panics", 31), aged("fails", 31))
		p.handle = func(_ context.Context, ev expiry.Event[string]) error {
			if ev.Key == "panics" {
				panic(ev.Value)
			}
			return textError("\x1b[31mred\u009b\nline")
		}
		p.delivers()
		p.do("list", "panic: (withheld", `\x1b[31mred\u009b\nline`)
		p.do("list --json", "panic: (withheld", `\u001b[31mred\u009b\nline`)
		p.do("explain panics", "withheld")
		p.do("explain panics --json", "withheld")
	})
}

type textError string

func (e textError) Error() string { return string(e) }

func (p *place) startJournal() {
	p.service(func(ctx context.Context, e *engine) error { return e.SetJournal(ctx, retention.Never()) })
}

func TestTheJournalTellsWhoDidWhat(t *testing.T) {
	widely(t, func(p *place) {
		p.put(aged("old", 31), aged("new", 0))
		p.do("journal", "The journal is off")
		p.startJournal()
		p.do("hold audit new --actor ann")
		p.delivers("old")
		p.do("journal --from 1h", "held new ann name audit", "expired old - cause deadline-passed; policy 30d")
		p.do("journal --until 1d", "No entry matches")
		held := lines[operator.Entry](p.do("journal --json --action held"))
		if rest := lines[operator.Entry](p.do("journal --json --cursor " + held[0].Cursor)); len(rest) != 1 || rest[0].Key != "old" {
			p.Errorf("after the hold come %+v", rest)
		}
	})
}

func TestTheJournalSaysEachThingOnce(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	p.startJournal()
	page := aged("page", 0)
	page.Owners = []string{"book"}
	p.put(aged("book", 31), page)
	p.delivers("book", "page")
	p.do("class apply " + writeFile(t, "{name: logs, revision: 1, policy: 7d}"))
	p.do("journal", "expired page - with its owner book; policy 30d", "ann class logs; policy 7d; revision 1")
}

func TestFollowShowsEachEntryOnceAndEndsWhenInterrupted(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	p.put(aged("a", 0))
	p.startJournal()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r, w := io.Pipe()
	code := make(chan int, 1)
	go func() {
		defer w.Close()
		code <- run(ctx, slices.Concat(p.flags, []string{"journal", "--follow", "--json", "--key", "a"}), &console{out: w, err: w})
	}()
	printed := bufio.NewScanner(r)
	for _, name := range []string{"first", "second"} {
		p.do("hold " + name + " a")
		if !printed.Scan() || !strings.Contains(printed.Text(), name) {
			t.Fatalf("got %q, want the hold %s", printed.Text(), name)
		}
	}
	interrupt()
	if printed.Scan() || <-code != exitDone {
		t.Errorf("it ended badly, with %q", printed.Text())
	}
}

func TestPolicyShowsHowTextIsRead(t *testing.T) {
	t.Parallel()
	policy := func(args ...string) result { return invoke(t, console{}, append([]string{"policy"}, args...)...) }
	policy("1", "month", "--mark", "Created=2026-01-31").wants(exitDone, "Policy 1mo created 2026-01-31T00:00:00Z Deadline 2026-02-28T00:00:00Z")
	policy("1h after ready").wants(exitDone, "ready unset Deadline none")
	policy("--json", "1h after ready").wants(exitDone, `{"policy":"1h after ready","waits_for":["ready"]}`)
	policy("2M").wants(exitBadInput, "2mo")
	policy("1h", "--mark", "created").wants(exitBadInput, "created=2027-01-31")
	policy("1h", "--mark", "created=never").wants(exitBadInput, "neither an instant nor a length")
}
