package inspect_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/inspect"
	"github.com/lapse/lapse/retention"
)

func ExampleHandler() {
	ctx := context.Background()
	now := clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	engine, err := expiry.New(ctx, expiry.Config[string]{Clock: now})
	if err != nil {
		log.Fatal(err)
	}
	err = engine.Put(ctx, expiry.Object[string]{Key: "sandbox/a", Policy: retention.Relative(time.Hour)})
	if err != nil {
		log.Fatal(err)
	}

	// Serve this mux where only operators can reach it.
	mux := http.NewServeMux()
	mux.Handle("/debug/lapse/", inspect.Handler(engine))

	// A browser gets a page; this asks for the same as JSON.
	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/lapse/?key=sandbox/a&format=json", nil))
	var page struct {
		Object struct{ Phase, Deadline string }
	}
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		log.Fatal(err)
	}
	fmt.Println(page.Object.Phase, "until", page.Object.Deadline)
	// Output: live until 2026-01-01T01:00:00Z
}
