package kube

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

const (
	reporter = "lapse" // the source of Events, and the field manager

	minRetry = 250 * time.Millisecond
	maxRetry = 5 * time.Minute

	// Conflicts are failures only once they have gone on for conflictPatience.
	conflictRetry    = 2 * time.Second
	conflictPatience = 30 * time.Second

	// Neither the controller nor the client has a time limit of its own.
	callTimeout = time.Minute
)

// A Config says which objects expire, and when.
type Config[T client.Object] struct {
	// Object is an empty object of the kind to watch, and is required. It is either
	// of a type in the manager's scheme, or an Unstructured or a
	// PartialObjectMetadata with its apiVersion and kind set.
	Object T

	// Prefix is that of the annotations: a DNS name that serves no other purpose,
	// such as "lapse.example.com". It is required. Two controllers that watch the
	// same objects need different prefixes.
	Prefix string

	// Read returns the terms of an object. Nil means [ReadAnnotations] with Prefix.
	// After an error or a panic the object has no deadline, gets an Event, and is
	// read again later.
	//
	// Read gets a copy of the object. It is called concurrently, at least once for
	// each version and just before a delete. It runs on the controller's workers, so
	// a slow one delays other objects unless MaxConcurrentReconciles is raised. It
	// may consult other state, but a change to that is noticed only at the next
	// call, and no precondition guards it.
	Read func(ctx context.Context, obj T) (Terms, error)

	// Default gives the policy of an object that has no lifetime annotation, as from its
	// template. An annotation wins over it, even one that says "never". The zero Policy
	// means never. It is called like Read, and cannot be set with that.
	Default func(ctx context.Context, obj T) (retention.Policy, error)

	// OnExpire, if set, is called in place of the delete: to keep the object and stop
	// what it runs, say, or only to log. It gets a copy of the version that was judged,
	// which the API server has just confirmed to be the newest. A write that names that
	// version, as Update does, thus loses to a last-second extension, like the delete.
	//
	// After an error or a panic it is called again. Once it has succeeded, the annotation
	// prefix/expired says so, and it is not called again until the object has another
	// deadline. Only a leader that stops before writing that causes a repeat.
	OnExpire func(ctx context.Context, obj T) error

	// Propagation is that of the delete. Empty means in the background. An object with
	// the finalizer "orphan" or "foregroundDeletion" gets what that asks for.
	Propagation metav1.DeletionPropagation

	// Clock tells the time. Nil means [clock.System].
	Clock clock.Clock
}

// An expirer deletes the objects of one kind.
type expirer[T client.Object] struct {
	cfg        Config[T]
	kind       schema.GroupVersionKind
	client     client.Writer
	recorder   events.EventRecorder
	controller controller.TypedController[key]
	timers     *expiry.Scheduler[key]
	queue      queue // set before the first reconcile, and so before any timer

	mu        sync.Mutex
	sightings map[key]sighting[T]
}

// New returns a Runnable that deletes the objects in the cache of mgr as they
// expire. It starts nothing: pass the result to mgr.Add. It then runs only while mgr
// leads, and follows the manager's options for controllers, such as
// MaxConcurrentReconciles.
//
// A bad argument gives an error that wraps [expiry.ErrInvalid]. So does a second
// call in one process for the same kind and prefix, unless the manager's
// SkipNameValidation is set.
func New[T client.Object](mgr manager.Manager, cfg Config[T]) (manager.Runnable, error) {
	c, err := newExpirer(mgr, cfg)
	if err != nil {
		return nil, fmt.Errorf("kube: new: %w: %w", expiry.ErrInvalid, err)
	}
	return c, nil
}

func newExpirer[T client.Object](mgr manager.Manager, cfg Config[T]) (*expirer[T], error) {
	if mgr == nil {
		return nil, errors.New("the manager is nil")
	}
	if v := reflect.ValueOf(cfg.Object); v.Kind() != reflect.Pointer || v.IsNil() {
		return nil, errors.New("Config.Object must point to an empty object of the kind to watch")
	}
	kind, err := apiutil.GVKForObject(cfg.Object, mgr.GetScheme())
	if err != nil {
		return nil, fmt.Errorf("Config.Object: %w", err)
	}
	if err := checkPrefix(cfg.Prefix); err != nil {
		return nil, fmt.Errorf("Config.Prefix: %w", err)
	}
	propagations := []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan}
	switch {
	case cfg.Propagation != "" && !slices.Contains(propagations, cfg.Propagation):
		return nil, fmt.Errorf("Config.Propagation %.40q is none of %q", cfg.Propagation, propagations)
	case cfg.Propagation != "" && cfg.OnExpire != nil:
		return nil, errors.New("Config.Propagation is for the delete, which Config.OnExpire replaces; set one")
	case cfg.Default != nil && cfg.Read != nil:
		return nil, errors.New("Config.Default is for the annotations, which Config.Read replaces; set one")
	}
	if cfg.Read == nil {
		cfg.Read = func(ctx context.Context, obj T) (Terms, error) { return readWithDefault(ctx, obj, &cfg) }
	}
	if cfg.Clock == nil {
		cfg.Clock = clock.System()
	}
	c := &expirer[T]{
		cfg:       cfg,
		kind:      kind,
		client:    mgr.GetClient(),
		recorder:  mgr.GetEventRecorder(reporter),
		sightings: map[key]sighting[T]{},
	}
	c.timers, err = expiry.NewScheduler(expiry.SchedulerConfig[key]{
		Clock:    cfg.Clock,
		OnExpire: func(k key, _ time.Time) { c.queue.Add(k) },
	})
	if err != nil {
		return nil, err
	}
	return c, c.connect(mgr)
}

// connect makes the controller, which brings the queue, retries, logs and metrics.
func (c *expirer[T]) connect(mgr manager.Manager) (err error) {
	opts := controller.TypedOptions[key]{
		Reconciler:  reconcile.TypedFunc[key](c.reconcile),
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[key](minRetry, maxRetry),
	}
	opts.DefaultFromConfig(mgr.GetControllerOptions())
	if opts.ReconciliationTimeout == 0 {
		opts.ReconciliationTimeout = callTimeout
	}
	name := c.cfg.Prefix + "/" + strings.ToLower(c.kind.GroupKind().String())
	c.controller, err = controller.NewTypedUnmanaged(name, opts)
	if err != nil {
		return err
	}
	if err := c.controller.Watch(source.TypedFunc[key](func(_ context.Context, q queue) error {
		c.queue = q
		return nil
	})); err != nil {
		return err
	}
	return c.controller.Watch(source.TypedKind(mgr.GetCache(), c.cfg.Object.DeepCopyObject().(T), c.events()))
}

// NeedLeaderElection keeps followers from running c.
func (c *expirer[T]) NeedLeaderElection() bool { return true }

// Start runs until ctx ends, or fails if the kind cannot be watched.
func (c *expirer[T]) Start(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- c.timers.Run(ctx) }()
	err := c.controller.Start(ctx)
	cancel()
	if timersErr := <-stopped; err == nil {
		err = timersErr
	}
	return err
}
