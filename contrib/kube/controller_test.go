package kube_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/contrib/kube"
	"github.com/lapse/lapse/expiry"
)

func TestNewNamesTheArgumentAtFault(t *testing.T) {
	r := newRig(t)
	mgr := r.manager(&replica{})
	type unregistered struct{ Sandbox }
	for _, c := range []struct {
		mgr    manager.Manager
		object client.Object
		prefix string
		want   string
	}{
		{nil, &Sandbox{}, prefix, "manager is nil"},
		{mgr, nil, prefix, "Config.Object"},
		{mgr, (*Sandbox)(nil), prefix, "Config.Object"},
		{mgr, &unregistered{}, prefix, "Config.Object"},
		{mgr, &unstructured.Unstructured{}, prefix, "Config.Object"},
		{mgr, &Sandbox{}, "", "Config.Prefix"},
		{mgr, &Sandbox{}, prefix + "/", "Config.Prefix"},
	} {
		got, err := kube.New(c.mgr, kube.Config[client.Object]{Object: c.object, Prefix: c.prefix})
		if got != nil || !errors.Is(err, expiry.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("New with %T and %q = %v, %v; want ErrInvalid about %s", c.object, c.prefix, got, err, c.want)
		}
	}
}

func TestNewRefusesASecondControllerOfTheSameAnnotations(t *testing.T) {
	r := newRig(t)
	mgr := r.manager(&replica{}, func(o *manager.Options) { o.Controller.SkipNameValidation = nil })
	cfg := kube.Config[*Sandbox]{Object: &Sandbox{}, Prefix: r.namespace + ".example.com"}
	_, err := kube.New(mgr, cfg)
	must(t, err)
	if _, err := kube.New(mgr, cfg); !errors.Is(err, expiry.ErrInvalid) {
		t.Errorf("the second New gave %v, want ErrInvalid", err)
	}
}

func TestAFollowerDeletesNothingUntilItLeads(t *testing.T) {
	r := newRig(t)
	elect := func(o *manager.Options) {
		lease, renew, retry := 2*patience, patience, 100*time.Millisecond
		o.LeaderElection, o.LeaderElectionID, o.LeaderElectionNamespace = true, "expirer", r.namespace
		o.LeaseDuration, o.RenewDeadline, o.RetryPeriod = &lease, &renew, &retry
		o.LeaderElectionReleaseOnCancel = true
	}
	leader := r.start(elect)
	s, claimed := r.claim()

	// By the follower's clock the sandbox is long overdue.
	ahead := clock.NewManual(claimed.Add(day))
	follower := launch(r, kube.Config[*Sandbox]{Object: &Sandbox{}, Clock: ahead}, elect)
	for range 5 {
		r.staysAt(s, claimed)
	}
	select {
	case <-follower.elected:
		t.Fatal("both replicas lead")
	default:
	}
	if got := follower.written(); len(got) > 0 {
		t.Fatalf("the follower sent %q, want nothing", got)
	}

	r.clock = ahead
	r.clock.Set(claimed.Add(30 * time.Minute))
	leader.stop()
	r.goesAt(s, claimed.Add(time.Hour))
	r.awaitWrite(follower, "DELETE a 200")
}

func TestWhatFellDueWhileNoControllerRanGoesAtTheStart(t *testing.T) {
	r := newRig(t)
	p := r.start()
	s, _ := r.claim()
	p.stop()
	r.clock.Advance(day)
	r.start()
	r.awaitGone(s)
}

func TestAKindNeedsNoGoType(t *testing.T) {
	for name, object := range map[string]client.Object{
		"Unstructured": &unstructured.Unstructured{},
		"MetadataOnly": &metav1.PartialObjectMetadata{},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			object.GetObjectKind().SetGroupVersionKind(sandboxKind)
			launch(r, kube.Config[client.Object]{Object: object})
			s, claimed := r.claim()
			r.goesAt(s, claimed.Add(time.Hour))
			r.awaitEvent(s, "Normal", "Expired", "1h after enabled")
		})
	}
}

func TestOnTheRealClockAnObjectGetsItsWholeLifetime(t *testing.T) {
	r := newRig(t)
	launch(r, kube.Config[*Sandbox]{Object: &Sandbox{}, Clock: clock.System()})
	r.settle()
	before := time.Now()
	r.awaitGone(r.create("a", "lifetime", "1s"))
	if lived := time.Since(before); lived < time.Second {
		t.Errorf("it lived for %v, want at least 1s", lived)
	}
}
