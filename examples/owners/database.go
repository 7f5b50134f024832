package main

import "slices"

// A database is the cluster's own record, and all that survives a restart. The
// zero database is empty.
type database struct {
	resources  map[string]resource
	dependents map[string]map[string]bool // by owner
}

func (db *database) save(r resource) {
	if db.resources == nil {
		db.resources = map[string]resource{}
		db.dependents = map[string]map[string]bool{}
	}
	db.unlink(r.key)
	r.owners = slices.Clone(r.owners)
	db.resources[r.key] = r
	for _, owner := range r.owners {
		if db.dependents[owner] == nil {
			db.dependents[owner] = map[string]bool{}
		}
		db.dependents[owner][r.key] = true
	}
}

// forget deletes a resource and every reference to it. One that was left would,
// after a restart, wait for this owner or pass to the next of its name.
func (db *database) forget(key string) {
	for dependent := range db.dependents[key] {
		r := db.resources[dependent]
		r.owners = slices.DeleteFunc(r.owners, func(owner string) bool { return owner == key })
		db.resources[dependent] = r
	}
	delete(db.dependents, key)
	db.unlink(key)
	delete(db.resources, key)
}

// unlink takes key out of the dependents of its owners.
func (db *database) unlink(key string) {
	for _, owner := range db.resources[key].owners {
		delete(db.dependents[owner], key)
		if len(db.dependents[owner]) == 0 {
			delete(db.dependents, owner)
		}
	}
}
