package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/store/bolt"
	"github.com/lapse/lapse/store/postgres"
)

// An opener opens the same state each time, as a process does when it starts.
type opener func() (store expiry.Store, closeStore func() error, err error)

// withBolt calls f with a temporary file.
func withBolt(f func(opener) error) error {
	dir, err := os.MkdirTemp("", "accounts")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return f(func() (expiry.Store, func() error, error) {
		store, err := bolt.Open(filepath.Join(dir, "accounts.db"), bolt.Config{})
		return store, store.Close, err
	})
}

// withPostgres calls f with a temporary schema in the database at url.
func withPostgres(ctx context.Context, url string, f func(opener) error) error {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := pool.Ping(ctx); err != nil {
		return err
	}
	// EngineClock lets years pass in a moment. A real service leaves it out.
	cfg := postgres.Config{Schema: "accounts_" + rand.Text(), EngineClock: true}
	err = f(func() (expiry.Store, func() error, error) {
		store, err := postgres.Open(ctx, pool, cfg)
		return store, func() error { return nil }, err
	})
	_, dropErr := pool.Exec(ctx, "DROP SCHEMA IF EXISTS "+pgx.Identifier{cfg.Schema}.Sanitize()+" CASCADE")
	return errors.Join(err, dropErr)
}
