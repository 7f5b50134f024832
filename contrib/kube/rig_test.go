package kube_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/contrib/kube"
	"github.com/lapse/lapse/retention"
)

const (
	prefix   = "lapse.example.com"
	patience = time.Minute // for a real server on a busy machine
	longAgo  = "2001-01-01"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// annotations puts the prefix before the names in pairs of a name and a value.
func annotations(pairs ...string) map[string]string {
	m := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		m[prefix+"/"+pair[0]] = pair[1]
	}
	return m
}

// A rig is one test's namespace and clock.
type rig struct {
	*testing.T
	*server
	namespace string
	clock     *clock.Manual
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{T: t, server: needServer(t), clock: clock.NewManual(time.Now())}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	must(t, r.admin.Create(t.Context(), namespace))
	r.namespace = namespace.Name
	return r
}

// A replica is a running manager, and the wire between it and the API server.
type replica struct {
	stop    func()
	elected <-chan struct{}
	watch   sync.RWMutex // locked, it keeps news from the cache

	mu     sync.Mutex
	writes []string                  // to sandboxes, such as "DELETE a 409"
	before func(*http.Request) error // runs before each of those, and may fail it
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A gatedBody keeps back what it has read for as long as its gate is locked.
type gatedBody struct {
	io.ReadCloser
	gate sync.Locker
}

func (b gatedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.gate.Lock()
	defer b.gate.Unlock()
	return n, err
}

func (p *replica) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		write := strings.Contains(req.URL.Path, "/sandboxes/") && !strings.Contains(req.URL.Path, "/sentinel-")
		p.mu.Lock()
		before := p.before
		p.mu.Unlock()
		if write && before != nil {
			if err := before(req); err != nil {
				return nil, err
			}
		}
		resp, err := next.RoundTrip(req)
		switch {
		case err != nil:
		case write:
			p.mu.Lock()
			p.writes = append(p.writes, fmt.Sprint(req.Method, " ", path.Base(req.URL.Path), " ", resp.StatusCode))
			p.mu.Unlock()
		case req.URL.Query().Has("watch"):
			resp.Body = gatedBody{resp.Body, p.watch.RLocker()}
		}
		return resp, err
	})
}

func (p *replica) intercept(before func(*http.Request) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.before = before
}

// freeze makes the cache stale, until thaw is called or the test ends.
func (p *replica) freeze(r *rig) (thaw func()) {
	p.watch.Lock()
	thaw = sync.OnceFunc(p.watch.Unlock)
	r.Cleanup(thaw)
	return thaw
}

func (p *replica) written() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.writes)
}

func (r *rig) awaitWrite(p *replica, write string) {
	r.Helper()
	r.await(write, func() bool { return slices.Contains(p.written(), write) })
}

func (r *rig) manager(p *replica, options ...func(*manager.Options)) manager.Manager {
	r.Helper()
	restConfig := rest.CopyConfig(r.controller)
	restConfig.Wrap(p.wrap)
	reuseNames := true
	opts := manager.Options{
		Scheme:     scheme,
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{r.namespace: {}}},
		Controller: config.Controller{SkipNameValidation: &reuseNames},
	}
	for _, option := range options {
		option(&opts)
	}
	mgr, err := manager.New(restConfig, opts)
	must(r.T, err)
	return mgr
}

// launch runs a manager with cfg, by default on the rig's clock.
func launch[T client.Object](r *rig, cfg kube.Config[T], options ...func(*manager.Options)) *replica {
	r.Helper()
	cfg.Prefix = prefix
	if cfg.Clock == nil {
		cfg.Clock = r.clock
	}
	p := &replica{}
	mgr := r.manager(p, options...)
	expirer, err := kube.New(mgr, cfg)
	must(r.T, err)
	must(r.T, mgr.Add(expirer))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- mgr.Start(ctx) }()
	p.elected = mgr.Elected()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.Errorf("the manager ended with: %v", err)
		}
	})
	r.Cleanup(p.stop)
	return p
}

// start runs a manager that reads the annotations of sandboxes.
func (r *rig) start(options ...func(*manager.Options)) *replica {
	r.Helper()
	return launch(r, kube.Config[*Sandbox]{Object: &Sandbox{}}, options...)
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			r.Fatalf("gave up waiting for: %s", what)
		}
	}
}

// settle returns once the leader has acted on all changes and timers so far. The
// watch and the one worker keep to their order, so it is enough that later objects
// have gone. The second covers what was queued behind the first.
func (r *rig) settle() {
	r.Helper()
	for range 2 {
		s := r.sandbox("", "lifetime", longAgo)
		s.GenerateName = "sentinel-"
		must(r.T, r.admin.Create(r.Context(), s))
		r.awaitGone(s)
	}
}

func (r *rig) sandbox(name string, pairs ...string) *Sandbox {
	return &Sandbox{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name, Annotations: annotations(pairs...)}}
}

func (r *rig) create(name string, pairs ...string) *Sandbox {
	r.Helper()
	s := r.sandbox(name, pairs...)
	must(r.T, r.admin.Create(r.Context(), s))
	return s
}

// born returns the moment from which the life of obj counts.
func born(obj client.Object) time.Time { return obj.GetCreationTimestamp().Add(time.Second) }

func (r *rig) patch(s *Sandbox, field, key string, value any) {
	r.Helper()
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{field: map[string]any{key: value}}})
	must(r.T, err)
	must(r.T, r.admin.Patch(r.Context(), r.sandbox(s.Name), client.RawPatch(types.MergePatchType, patch)))
}

// annotate sets an annotation under the prefix, or removes it if value is nil.
func (r *rig) annotate(s *Sandbox, name string, value any) {
	r.Helper()
	r.patch(s, "annotations", prefix+"/"+name, value)
}

func (r *rig) setStatus(s *Sandbox, status string) {
	r.Helper()
	patch := client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))
	must(r.T, r.admin.Status().Patch(r.Context(), r.sandbox(s.Name), patch))
}

func (r *rig) setReady(s *Sandbox, status metav1.ConditionStatus) {
	r.Helper()
	r.setStatus(s, fmt.Sprintf(`{"conditions":[{"type":"Ready","status":%q}]}`, status))
}

// current returns the newest version of s, which must still exist.
func (r *rig) current(s *Sandbox) *Sandbox {
	r.Helper()
	now := &Sandbox{}
	if err := r.admin.Get(r.Context(), client.ObjectKeyFromObject(s), now); err != nil || now.UID != s.UID {
		r.Fatalf("%s has gone by %v after its creation (%v)", s.Name, r.clock.Now().Sub(born(s)), err)
	}
	return now
}

func (r *rig) awaitGone(obj client.Object) {
	r.Helper()
	r.await("the deletion of "+obj.GetName(), func() bool {
		return apierrors.IsNotFound(r.admin.Get(r.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object)))
	})
}

// staysAt moves the clock, and checks that s is still there.
func (r *rig) staysAt(s *Sandbox, at time.Time) {
	r.Helper()
	r.clock.Set(at)
	r.settle()
	r.current(s)
}

// goesAt checks that s is deleted at the deadline, and not 1 ns before.
func (r *rig) goesAt(s *Sandbox, deadline time.Time) {
	r.Helper()
	r.staysAt(s, deadline.Add(-1))
	r.clock.Set(deadline)
	r.awaitGone(s)
}

// awaitMark waits until s has the mark on record, or lacks it if want is zero.
func (r *rig) awaitMark(s *Sandbox, m retention.Mark, want time.Time) {
	r.Helper()
	r.await(fmt.Sprintf("the mark %s of %s to be %v", m, s.Name, want), func() bool {
		var record struct {
			UID   types.UID
			Marks retention.Marks
		}
		text, ok := r.current(s).Annotations[prefix+"/marks"]
		if !ok {
			return want.IsZero()
		}
		must(r.T, json.Unmarshal([]byte(text), &record))
		return record.UID == s.UID && record.Marks[m].Equal(want)
	})
}

func (r *rig) awaitEvent(obj client.Object, eventType, reason, inNote string) {
	r.Helper()
	r.await(fmt.Sprintf("a %s Event %s that says %q", eventType, reason, inNote), func() bool {
		var list eventsv1.EventList
		must(r.T, r.admin.List(r.Context(), &list, client.InNamespace(r.namespace)))
		return slices.ContainsFunc(list.Items, func(e eventsv1.Event) bool {
			return e.Regarding.UID == obj.GetUID() && e.Type == eventType && e.Reason == reason && strings.Contains(e.Note, inNote)
		})
	})
}
