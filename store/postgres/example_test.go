package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"regexp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/store/postgres"
)

// Every replica runs the same code. An account is closed, and its deletion is
// scheduled, in one transaction.
func Example() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	store, err := postgres.Open(ctx, pool, postgres.Config{})
	if err != nil {
		log.Fatal(err)
	}
	engine, err := expiry.New(ctx, expiry.Config[int64]{
		Store: store,
		Name:  "accounts",
		OnExpire: func(ctx context.Context, ev expiry.Event[int64]) error {
			_, err := pool.Exec(ctx, "DELETE FROM accounts WHERE id = $1", ev.Value)
			return err
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "UPDATE accounts SET closed = true WHERE id = 7"); err != nil {
			return err
		}
		return engine.Put(postgres.WithTx(ctx, tx), expiry.Object[int64]{
			Key: "account/7", Value: 7, Policy: retention.Relative(retention.Days(30)),
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := engine.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

// For a role without DDL rights, hand this SQL to a migration tool, and open the
// store with SkipMigrate.
func ExampleMigrations() {
	migrations, err := postgres.Migrations("billing")
	if err != nil {
		log.Fatal(err)
	}
	for _, table := range regexp.MustCompile(`CREATE TABLE \S+`).FindAllString(migrations[0], -1) {
		fmt.Println(table)
	}
	// Output:
	// CREATE TABLE "billing".lapse_migrations
	// CREATE TABLE "billing".lapse_records
	// CREATE TABLE "billing".lapse_edges
}
