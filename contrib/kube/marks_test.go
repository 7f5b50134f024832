package kube_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/retention"
)

func refuse(method string) func(*http.Request) error {
	return func(req *http.Request) error {
		if req.Method == method {
			return errors.New("not today")
		}
		return nil
	}
}

func TestAMarkCountsOnlyOnceItIsWritten(t *testing.T) {
	r := newRig(t)
	p := r.start()
	p.intercept(refuse(http.MethodPatch))
	s := r.create("a", "lifetime", "immediately", "start", "enable")
	r.awaitEvent(s, "Warning", "FailedMark", "not today")
	r.staysAt(s, born(s).Add(day))
	p.intercept(nil)
	r.awaitGone(s)
}

func TestAMarkThatTheServerDropsIsReported(t *testing.T) {
	r := newRig(t)
	// The effect is that of a webhook which strips the annotation.
	r.start().intercept(func(req *http.Request) error {
		req.Body, req.GetBody, req.ContentLength = io.NopCloser(strings.NewReader("{}")), nil, 2
		return nil
	})
	s := r.create("a", "lifetime", "immediately", "start", "enable")
	r.awaitEvent(s, "Warning", "FailedMark", "did not keep annotation")
	r.staysAt(s, born(s).Add(day))
}

func TestAnUnwrittenMarkDoesNotPutOffAnotherDeadline(t *testing.T) {
	r := newRig(t)
	r.start().intercept(refuse(http.MethodPatch))
	s := r.create("a", "lifetime", "earliest(1h after enabled, 1d)")
	r.goesAt(s, born(s).Add(day))
}

func TestACopyDoesNotInheritMarks(t *testing.T) {
	r := newRig(t)
	r.start()
	original, claimed := r.claim()
	backup := r.current(original).Annotations
	r.goesAt(original, claimed.Add(time.Hour))

	restored := r.sandbox(original.Name)
	restored.Annotations = backup
	must(t, r.admin.Create(t.Context(), restored))
	r.awaitMark(restored, retention.Enabled, claimed.Add(time.Hour))
	r.goesAt(restored, claimed.Add(2*time.Hour))
}

func TestMarksAreNotWrittenToAVersionThatWasNotJudged(t *testing.T) {
	r := newRig(t)
	p := r.start()
	p.intercept(refuse(http.MethodPatch))
	s := r.create("a", "lifetime", "1h", "start", "enable")
	r.settle()
	p.freeze(r)
	r.annotate(s, "lifetime", "never")
	p.intercept(nil)
	r.awaitWrite(p, "PATCH a 409")
	r.awaitMark(s, retention.Enabled, time.Time{})
}

func TestDamagedMarksKeepTheObject(t *testing.T) {
	r := newRig(t)
	r.start()
	for name, text := range map[string]string{"a": "", "b": "null", "c": `{"uid":"x","marks":{"ready":"noon"}}`} {
		s := r.create(name, "lifetime", longAgo, "marks", text)
		r.awaitEvent(s, "Warning", "UnreadableTerms", "marks is damaged")
		r.current(s)
		r.annotate(s, "marks", nil)
		r.awaitGone(s)
	}
}

func TestMarksAreWrittenOnceAndOnlyWhereNeeded(t *testing.T) {
	r := newRig(t)
	p := r.start()
	plain := r.create("plain")
	r.setReady(plain, "True")
	s, _ := r.claim()
	r.clock.Advance(time.Minute)
	r.patch(s, "labels", "team", "blue")
	r.settle()
	if got := p.written(); len(got) != 1 || got[0] != "PATCH a 200" {
		t.Errorf("the controller sent %q, want one patch of a", got)
	}
}
