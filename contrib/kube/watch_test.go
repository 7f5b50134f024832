package kube_test

import (
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/lapse/lapse/retention"
)

func TestAQuickSwitchToNeverAndBackStartsAfresh(t *testing.T) {
	for name, later := range map[string]time.Duration{"Later": 50 * time.Minute, "InTheSameInstant": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			p := r.start()
			s, claimed := r.claim()
			r.staysAt(s, claimed.Add(later))
			thaw := p.freeze(r)
			r.annotate(s, "lifetime", "never")
			r.annotate(s, "lifetime", "1h")
			thaw()
			r.settle()
			r.awaitMark(s, retention.Enabled, claimed.Add(later))
			r.goesAt(s, claimed.Add(later+time.Hour))
		})
	}
}

func TestAShortSpellOfReadinessStartsTheCountdown(t *testing.T) {
	r := newRig(t)
	p := r.start()
	s := r.create("a", "lifetime", "1h", "start", "ready")
	r.settle()
	thaw := p.freeze(r)
	r.setReady(s, metav1.ConditionTrue)
	r.setReady(s, metav1.ConditionFalse)
	thaw()
	r.awaitMark(s, retention.Ready, r.clock.Now())
	r.goesAt(s, r.clock.Now().Add(time.Hour))
}

func TestRemovingTheMarksOfADueObjectStartsAfresh(t *testing.T) {
	r := newRig(t)
	p := r.start()
	p.intercept(refuse(http.MethodDelete))
	s := r.create("a", "lifetime", "1h", "start", "ready")
	r.setReady(s, metav1.ConditionTrue)
	r.awaitMark(s, retention.Ready, r.clock.Now())
	r.clock.Advance(time.Hour)
	r.patch(s, "labels", "team", "blue") // a version that is ready, and is never settled
	r.settle()

	again := r.clock.Now().Add(day)
	r.clock.Set(again)
	r.annotate(s, "marks", nil)
	r.settle()
	p.intercept(nil)
	r.goesAt(s, again.Add(time.Hour))
}

func TestAnObjectThatLeavesAFilteredCacheIsForgotten(t *testing.T) {
	r := newRig(t)
	managed, err := labels.Parse("!unmanaged")
	must(t, err)
	p := r.start(func(o *manager.Options) { o.Cache.DefaultLabelSelector = managed })
	s := r.create("a", "lifetime", "1h")
	r.settle()
	r.patch(s, "labels", "unmanaged", "yes")
	r.settle()
	r.staysAt(s, born(s).Add(day))
	if got := p.written(); len(got) > 0 {
		t.Errorf("the controller sent %q, want nothing", got)
	}
	r.patch(s, "labels", "unmanaged", nil)
	r.awaitGone(s)
}
