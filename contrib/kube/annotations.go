package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lapse/lapse/retention"
)

// The names of the annotations, after the prefix and its slash.
const (
	lifetimeName = "lifetime"
	startName    = "start"
	holdName     = "hold"
	marksName    = "marks"
	expiredName  = "expired"
)

// starts maps the values of the start annotation to their marks.
var starts = map[string]retention.Mark{
	"create": retention.Created,
	"ready":  retention.Ready,
	"enable": retention.Enabled,
}

// ReadAnnotations returns the terms that the annotations of obj declare:
//
//	prefix/lifetime   a policy, as [retention.Parse] reads it; absent means never
//	prefix/start      create, ready or enable: from when the lifetime counts, which
//	                  must then be a plain length or "never"
//	prefix/hold       any text, even "" or "false": the object is held
//
// An object that has a lifetime has reached Ready while [IsReady] says so. If
// the lifetime counts from ready and that cannot be told, it is an error.
//
// It refuses a policy that counts from a mark other than created, ready or enabled,
// which would never be set. It also refuses an annotation under prefix that it does
// not know, or whose prefix has capitals: either could be a misspelt hold. A hold
// that is written as a label is refused too.
func ReadAnnotations(obj client.Object, prefix string) (Terms, error) {
	if err := checkPrefix(prefix); err != nil {
		return Terms{}, fmt.Errorf("kube: prefix %w", err)
	}
	if _, ok := obj.GetLabels()[prefix+"/"+holdName]; ok {
		return Terms{}, fmt.Errorf("label %s/%s: write a hold as an annotation", prefix, holdName)
	}
	annotations := obj.GetAnnotations()
	terms := Terms{Policy: retention.Never()}
	start := starts[strings.ToLower(strings.TrimSpace(annotations[prefix+"/"+startName]))]
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		domain, name, _ := strings.Cut(key, "/")
		switch {
		case !strings.EqualFold(domain, prefix):
		case domain != prefix: // the API server takes capitals in an annotation's prefix
			return Terms{}, fmt.Errorf("annotation %s: write its prefix in lower case", key)
		case name == lifetimeName, name == marksName, name == expiredName:
		case name == holdName:
			terms.Held = true
		case name != startName:
			return Terms{}, fmt.Errorf("annotation %s is unknown: want lifetime, start or hold", key)
		case start == "":
			return Terms{}, fmt.Errorf("annotation %s: want create, ready or enable, not %.64q", key, annotations[key])
		}
	}
	key := prefix + "/" + lifetimeName
	lifetime, ok := annotations[key]
	if !ok {
		return terms, nil
	}
	var err error
	terms.Policy, err = parseLifetime(lifetime, start)
	if err == nil {
		err = checkMarks(terms.Policy, obj)
	}
	if err != nil {
		return Terms{}, fmt.Errorf("annotation %s: %w", key, err)
	}
	ready, err := readiness(obj)
	if err != nil && terms.Policy.CountsFrom(retention.Ready) {
		return Terms{}, fmt.Errorf("annotation %s: it counts from ready, but %w", key, err)
	}
	if ready {
		terms.Reached = []retention.Mark{retention.Ready}
	}
	return terms, nil
}

// readWithDefault is ReadAnnotations, as if an object without a lifetime had the one that
// cfg.Default gives. It changes obj.
func readWithDefault[T client.Object](ctx context.Context, obj T, cfg *Config[T]) (Terms, error) {
	key := cfg.Prefix + "/" + lifetimeName
	if _, ok := obj.GetAnnotations()[key]; ok || cfg.Default == nil {
		return ReadAnnotations(obj, cfg.Prefix)
	}
	policy, err := cfg.Default(ctx, obj.DeepCopyObject().(T))
	if err == nil && !policy.IsZero() {
		err = policy.Validate()
	}
	if err != nil {
		return Terms{}, fmt.Errorf("Config.Default: %w", err)
	}
	if !policy.IsZero() {
		annotations := map[string]string{key: policy.String()}
		maps.Copy(annotations, obj.GetAnnotations())
		obj.SetAnnotations(annotations)
	}
	return ReadAnnotations(obj, cfg.Prefix)
}

// saysNever reports whether the lifetime of obj reads as never, whatever is wrong
// with the rest of its terms.
func saysNever(obj client.Object, prefix string) bool {
	policy, err := retention.Parse(obj.GetAnnotations()[prefix+"/"+lifetimeName])
	return err == nil && policy.Equal(retention.Never())
}

func checkPrefix(prefix string) error {
	if len(validation.IsDNS1123Subdomain(prefix)) > 0 {
		return fmt.Errorf("%.64q is not a DNS name in lower case, such as \"lapse.example.com\"", prefix)
	}
	return nil
}

// parseLifetime reads a policy, which counts from start unless that is empty.
func parseLifetime(text string, start retention.Mark) (retention.Policy, error) {
	// Parse goes first even for a plain length, since ParsePeriod accepts "0s".
	policy, err := retention.Parse(text)
	if err != nil || start == "" || policy.Equal(retention.Never()) {
		return policy, err
	}
	length, err := retention.ParsePeriod(text)
	if err != nil {
		return retention.Policy{}, fmt.Errorf("%.64q is not a plain length such as \"1h\": make it one, or remove the start annotation", text)
	}
	return retention.Since(start, length), nil
}

// checkMarks refuses a policy that would wait for ever for a mark of obj.
func checkMarks(policy retention.Policy, obj client.Object) (err error) {
	_, metadataOnly := obj.(*metav1.PartialObjectMetadata)
	policy.DeadlineFunc(func(m retention.Mark) time.Time {
		switch {
		case m == retention.Ready && metadataOnly:
			err = errors.New("it counts from ready, but the controller watches only metadata, and so sees no conditions")
		case m != retention.Created && m != retention.Ready && m != retention.Enabled:
			err = fmt.Errorf("nothing sets the mark %q: want created, ready or enabled", m)
		}
		return time.Time{}
	})
	return err
}
