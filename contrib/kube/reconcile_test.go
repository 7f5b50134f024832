package kube_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lapse/lapse/contrib/kube"
	"github.com/lapse/lapse/retention"
)

// behindAStaleCache makes a change that the controller learns of only after it has
// tried to delete a sandbox of 1 h, and returns what change returned.
func behindAStaleCache(r *rig, change func(*Sandbox) *Sandbox) *Sandbox {
	r.Helper()
	p := r.start()
	old := r.create("a", "lifetime", "1h")
	r.settle()
	thaw := p.freeze(r)
	s := change(old)
	r.clock.Set(born(old).Add(time.Hour))
	r.awaitWrite(p, "DELETE a 409")
	thaw()
	r.settle()
	return r.current(s)
}

func TestALastSecondExtensionWins(t *testing.T) {
	r := newRig(t)
	s := behindAStaleCache(r, func(s *Sandbox) *Sandbox {
		r.annotate(s, "lifetime", "2h")
		return s
	})
	r.goesAt(s, born(s).Add(2*time.Hour))
}

func TestALastSecondHoldWins(t *testing.T) {
	r := newRig(t)
	s := behindAStaleCache(r, func(s *Sandbox) *Sandbox {
		r.annotate(s, "hold", "")
		return s
	})
	r.staysAt(s, born(s).Add(day))
}

func TestAReusedNameKeepsItsOwnDeadline(t *testing.T) {
	r := newRig(t)
	s := behindAStaleCache(r, func(s *Sandbox) *Sandbox {
		must(t, r.admin.Delete(t.Context(), s))
		return r.create("a", "lifetime", "2h")
	})
	r.goesAt(s, born(s).Add(2*time.Hour))
}

func TestAnUnrelatedChangeOnlyDelaysADelete(t *testing.T) {
	r := newRig(t)
	p := r.start()
	s := r.create("a", "lifetime", "1h")
	r.settle()
	thaw := p.freeze(r)
	r.patch(s, "labels", "team", "blue")
	r.clock.Set(born(s).Add(time.Hour))

	// However long the cache stays stale, the retries name the version that was judged.
	r.await("a retry", func() bool { return len(p.written()) >= 2 })
	r.clock.Advance(time.Minute)
	r.awaitEvent(s, "Warning", "FailedDelete", "ResourceVersion in the precondition")
	r.current(s)
	thaw()
	r.awaitGone(s)
}

func TestADeleteThatLosesToEveryNewVersionIsReported(t *testing.T) {
	r := newRig(t)
	p := r.start()
	p.intercept(func(req *http.Request) error {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{"beat":"%d"}}}`, len(p.written()))
		return r.admin.Patch(req.Context(), r.sandbox("a"), client.RawPatch(types.MergePatchType, patch))
	})
	s := r.create("a", "lifetime", longAgo)
	r.await("a retry", func() bool { return len(p.written()) >= 2 })
	r.clock.Advance(time.Minute)
	r.awaitEvent(s, "Warning", "FailedDelete", "ResourceVersion in the precondition")
	p.intercept(nil)
	r.awaitGone(s)
}

func TestAHoldWithCapitalsInItsPrefixKeepsTheObject(t *testing.T) {
	r := newRig(t)
	r.start()
	s := r.sandbox("a", "lifetime", longAgo)
	s.Annotations["Lapse.Example.com/hold"] = "audit"
	must(t, r.admin.Create(t.Context(), s))
	r.staysAt(s, born(s))
	r.awaitEvent(s, "Warning", "UnreadableTerms", "lower case")
}

func TestBadTextCancelsTheDeadlineAndBecomesAnEvent(t *testing.T) {
	r := newRig(t)
	r.start()
	s, claimed := r.claim()
	r.annotate(s, "lifetime", "2M")
	r.awaitEvent(s, "Warning", "UnreadableTerms", `2M`)
	r.staysAt(s, claimed.Add(90*time.Minute))
	r.annotate(s, "lifetime", "2h")
	r.goesAt(s, claimed.Add(2*time.Hour))
}

func TestASwitchToNeverCountsEvenBesideBadText(t *testing.T) {
	r := newRig(t)
	r.start()
	s, claimed := r.claim()
	r.annotate(s, "start", "enabel")
	r.annotate(s, "lifetime", "never")
	r.awaitEvent(s, "Warning", "UnreadableTerms", "enabel")
	r.staysAt(s, claimed.Add(day))
	r.annotate(s, "lifetime", "1h")
	r.annotate(s, "start", "enable")
	r.awaitMark(s, retention.Enabled, claimed.Add(day))
	r.goesAt(s, claimed.Add(day+time.Hour))
}

func TestAFailedDeleteIsReportedAndRetried(t *testing.T) {
	r := newRig(t)
	p := r.start()
	// The API server takes only a short note of valid UTF-8.
	p.intercept(func(*http.Request) error { return errors.New("100%s down " + strings.Repeat("é\xff", 1000)) })
	s := r.create("a", "lifetime", longAgo)
	r.awaitEvent(s, "Warning", "FailedDelete", "100%s down é")
	p.intercept(nil)
	r.awaitGone(s)
}

func TestAnObjectThatIsBeingDeletedIsLeftAlone(t *testing.T) {
	r := newRig(t)
	s := r.sandbox("a", "lifetime", "earliest(1h, 2h after enabled)")
	s.Finalizers = []string{"example.com/cleanup"}
	must(t, r.admin.Create(t.Context(), s))
	must(t, r.admin.Delete(t.Context(), s))
	p := r.start()
	r.settle()
	r.staysAt(s, born(s).Add(day))
	if got := p.written(); len(got) > 0 {
		t.Errorf("the controller sent %q, want nothing", got)
	}
}

func TestAFinalizerChoosesWhatBecomesOfDependents(t *testing.T) {
	r := newRig(t)
	p := r.start()
	for name, finalizer := range map[string]string{"a": metav1.FinalizerOrphanDependents, "b": metav1.FinalizerDeleteDependents} {
		s := r.sandbox(name, "lifetime", longAgo)
		s.Finalizers = []string{finalizer}
		must(t, r.admin.Create(t.Context(), s))
		r.awaitWrite(p, "DELETE "+name+" 200")
		// No garbage collector runs here to remove it.
		if got := r.current(s).Finalizers; !slices.Equal(got, []string{finalizer}) {
			t.Errorf("the finalizers after the delete are %q, want %q", got, finalizer)
		}
	}
}

// A Job that orphaned its Pods would stay, for want of a garbage collector.
func TestAJobDoesNotOrphanItsPods(t *testing.T) {
	r := newRig(t)
	launch(r, kube.Config[*batchv1.Job]{Object: &batchv1.Job{}})
	job := &batchv1.Job{ObjectMeta: r.sandbox("a", "lifetime", "immediately after enabled").ObjectMeta}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "main", Image: "none"}},
	}
	must(t, r.admin.Create(t.Context(), job))
	r.awaitGone(job)
}

func TestADeadlinePastTheYear9999CancelsAnEarlierOne(t *testing.T) {
	r := newRig(t)
	r.start()
	s, claimed := r.claim()
	r.annotate(s, "lifetime", "9000y")
	r.staysAt(s, claimed.Add(1000*day))
}
