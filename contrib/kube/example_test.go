package kube_test

import (
	"context"
	"fmt"
	"log"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/lapse/lapse/contrib/kube"
	"github.com/lapse/lapse/retention"
)

// This program deletes each Pod when the lifetime in its annotations is over.
func Example() {
	mgr, err := manager.New(config.GetConfigOrDie(), manager.Options{LeaderElection: true, LeaderElectionID: "pod-expirer"})
	if err != nil {
		log.Fatal(err)
	}
	expirer, err := kube.New(mgr, kube.Config[*corev1.Pod]{Object: &corev1.Pod{}, Prefix: "lapse.example.com"})
	if err != nil {
		log.Fatal(err)
	}
	if err := mgr.Add(expirer); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(signals.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

// A Job goes a week after it completed, unless it has the label "keep".
func ExampleConfig() {
	cfg := kube.Config[*batchv1.Job]{
		Object: &batchv1.Job{},
		Prefix: "lapse.example.com",
		Read: func(_ context.Context, job *batchv1.Job) (kube.Terms, error) {
			terms := kube.Terms{Policy: retention.Since("completed", retention.Days(7))}
			if at := job.Status.CompletionTime; at != nil {
				terms.Marks = retention.Marks{"completed": at.Time}
			}
			_, terms.Held = job.Labels["keep"]
			return terms, nil
		},
	}

	terms, err := cfg.Read(context.Background(), &batchv1.Job{})
	fmt.Println(terms.Policy, terms.Held, err)
	// Output: 7d after completed false <nil>
}

func ExampleReadAnnotations() {
	pod := &corev1.Pod{}
	pod.Annotations = map[string]string{
		"lapse.example.com/lifetime": "90 minutes",
		"lapse.example.com/start":    "ready",
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}

	terms, err := kube.ReadAnnotations(pod, "lapse.example.com")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(terms.Policy)
	fmt.Println(terms.Reached)
	// Output:
	// 1h30m after ready
	// [ready]
}
