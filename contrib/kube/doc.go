// Package kube deletes Kubernetes objects when they expire. [New] returns a
// Runnable for a controller-runtime manager. On the leader, it watches one kind,
// asks [Config.Read] for the [Terms] of each object, and deletes the object at
// its deadline. Without a Read, the terms come from annotations:
//
//	metadata:
//	  annotations:
//	    lapse.example.com/lifetime: 1h
//	    lapse.example.com/start: ready
//
// # The object is the truth
//
// A deadline is computed from one version of an object, and the delete names that
// version's UID and resourceVersion. So the API server refuses it if the object has
// since been extended, held or replaced, however stale the cache is. The new version
// is then judged on its own.
//
// Marks that an object does not show, such as when it was first ready, are written
// to its annotation Prefix/marks, and count only once they are there. They outlast a
// restart or a change of leader. They name the object's UID, so a copy of the object
// does not inherit them.
//
// Kubernetes cuts its timestamps to whole seconds, so a mark that is taken from one
// counts from the end of its second. An object with the creationTimestamp 12:00:00
// and a lifetime of 1h is deleted at 13:00:01.
//
// An object whose terms cannot be read has no deadline, and gets a Warning Event.
//
// # Rights
//
// The manager must be allowed to list, watch, patch and delete the kind, and to
// create and patch events in the group events.k8s.io. Whoever may edit an object's
// annotations may remove its hold, shorten its lifetime or forge its marks, and so
// have it deleted.
package kube
