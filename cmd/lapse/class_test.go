package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func member(key string, days int) object {
	o := aged(key, days)
	o.Class, o.Policy = "logs", retention.Policy{}
	return o
}

func TestAWrongClassIsForeseenAndTakenBack(t *testing.T) {
	widely(t, func(p *place) {
		apply := func(text string, flags ...string) result {
			return p.try(append([]string{"class", "apply", writeFile(p.T, text)}, flags...)...)
		}
		const first, typo = "name: logs\nrevision: 1\npolicy: 3 years\n", "name: logs\nrevision: 2\npolicy: 20d\nwait: 1h\n"
		p.put(aged("other", 25))
		apply(first, "--dry-run").wants(exitDone, "policy: (none) -> 3y")
		p.do("class list", "There are no classes")
		apply(first).wants(exitDone, `Revision 1 of "logs" is in force`)
		apply(first).wants(exitDone, "Nothing changes")
		p.put(member("a", 100), member("b", 16), member("c", 0))

		apply(typo, "--dry-run", "--json").wants(exitDone, `{"class":"logs","field":"policy","from":"3y","to":"20d"}`, `{"within":"7d","more":2,"fewer":0}`)
		apply(typo).wants(exitUnconfirmed, "policy: 3y -> 20d", "Within a day, 1 more", "Within a week, 2 more", "Within a month, 3 more", "paused for 1h")
		p.do("class list", "logs 1 3y")
		apply(typo, "--yes").wants(exitDone)
		p.asks("resume revision --class logs", "own: 1 object.")
		p.delivers()

		apply("name: new\nrevision: 1\npolicy: 1d\n---\n"+first, "--yes").wants(exitBadInput, "write revision: 3")
		p.try("class", "show", "new").wants(exitNotFound, `the classes are "logs"`)
		p.asks("class revert logs", "policy: 20d -> 3y", "Within a month, 0 more would go, and 3 would be spared")
		p.do("class revert logs --yes")
		p.try("class", "revert", "logs", "--yes").wants(exitBadInput, "reverted already")
		p.do("resume revision --class logs --yes", "own: 0 objects")
		p.delivers()

		p.do("pause audit --class logs")
		p.do("status", "audit logs")
		for _, line := range []string{"pause x", "count", "forecast", "allow 1"} {
			p.try(strings.Fields(line+" --class log")...).wants(exitNotFound, `the classes are "logs"`)
		}
	})
}

func TestAnAnswerDoesNotRevertARevisionThatCameMeanwhile(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	define := func(revision int) error {
		_, err := p.live.Define(t.Context(), expiry.Class{Name: "logs", Revision: revision, Wait: time.Hour, Policy: retention.Relative(time.Duration(revision) * time.Hour)})
		return err
	}
	if err := errors.Join(define(1), define(2)); err != nil {
		t.Fatal(err)
	}
	slowly := readerFunc(func(data []byte) (int, error) { return copy(data, "y\n"), define(3) })
	p.on(terminal(slowly), "class", "revert", "logs").wants(exitNotFound, "now at revision 3, not 2")
	p.do("class list", "logs 3 3h")
}

const everyField = `name: backups
revision: 1
policy: 7d after superseded
not_before: 1d
stages:
  - name: warned
    before: 1d
    required: true
  - name: cold
    policy: 30d
keep:
  last: 1
  hourly: 2
  daily: 3
  weekly: 4
  monthly: 5
  yearly: -1
  within: 1h30min
  hourly_within: 2d
  daily_within: 7d
  weekly_within: 1mo
  monthly_within: 6mo
  yearly_within: 2y
zone: Europe/Paris
brake:
  max: 100
  per: 1h
wait: 1d
`

func TestShowPrintsWhatApplyRead(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	p.on(console{in: strings.NewReader("---\n" + everyField + "---\n")}, "class", "apply", "-").wants(exitDone)
	if got := p.do("class show backups").out; got != everyField {
		t.Errorf("got\n%s", got)
	}
	want := retention.Keep{
		Last: 1, Hourly: 2, Daily: 3, Weekly: 4, Monthly: 5, Yearly: retention.All,
		Within: must(retention.ParsePeriod("90min")), HourlyWithin: retention.Days(2), DailyWithin: retention.Days(7),
		WeeklyWithin: retention.Months(1), MonthlyWithin: retention.Months(6), YearlyWithin: retention.Years(2),
	}
	if got := must(p.live.Class(t.Context(), "backups")).Keep; got != want {
		t.Errorf("the engine has %+v", got)
	}
}

func TestAFileThatCouldBeMisreadIsRefusedWhole(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	for _, c := range []struct{ from, to, want string }{
		{"not_before:", "notbefore:", "line 8: field notbefore not found"},
		{"  daily:", "\tdaily:", "look for a tab"},
		{"daily:", "dayly:", "field dayly not found"},
		{"within: 1h30min", "within: 6m", "6mo"},
		{"not_before: 1d", "not_before:", "line 8: the value is blank"},
		{"not_before: 1d", "not_before: {days: 1}", "line 8"},
		{"max: 100", "max: 1.000", "1.000 is not a plain whole number"},
		{"daily: 3", "daily: 010", "010 is not a plain whole number"},
		{"wait: 1d", "wait: 3600", "3600s"},
		{"wait: 1d", "wait: 1mo", "exact length"},
		{"wait: 1d", "wait: 1d\nwait: 2d", "already defined"},
		{"revision: 1\n", "", "revisions count from 1"},
		{"Europe/Paris", "Europe/Pariss", "Pariss"},
		{"name: backups", "name: sound", "at line 1 and again at line 5"},
		{everyField, "- name: backups", "--- stands between two"},
	} {
		file := writeFile(t, "name: sound\nrevision: 1\npolicy: 1d\n---\n"+strings.Replace(everyField, c.from, c.to, 1))
		p.try("class", "apply", file, "--yes").wants(exitBadInput, c.want)
	}
	p.try("class", "apply", writeFile(t, "# nothing\n")).wants(exitBadInput, "no class in it")
	p.try("class", "apply", strings.Replace(writeFile(t, ""), "classes.yaml", "clases.yaml", 1)).wants(exitNotFound, `has "classes.yaml"`)
	p.do("class list", "There are no classes")
}
