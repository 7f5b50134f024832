package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

type (
	config = expiry.Config[string]
	event  = expiry.Event[string]
	spec   = expiry.Object[string]
)

// secret is every object's value.
const secret = "s3cr3t"

var t0 = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// hostile holds keys that are hard to show, or to link to.
var hostile = []string{
	`<script>alert(1)</script>`, `"><img src=x onerror=alert(1)>`, `' onfocus='alert(1)`, `</title><h1>`, `javascript:alert(1)`,
	"a&key=b#c?d;e", "1+1 = 2%", "%41", "../..", "//", "{{.}}", "&amp;", `"quoted"`, `back\slash`, " padded ", "two  spaces",
	"nul\x00", "\xff\xfe", "\ufffd", "line\r\nend", "\u202eevil", "שלום/日本語", strings.Repeat("\xff", 1024), strings.Repeat("W", 1024),
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
}

// A rig is an Engine on a manual clock, and its page.
type rig struct {
	*expiry.Engine[string]
	t       testing.TB
	clock   *clock.Manual
	handler http.Handler
}

func newRig(t testing.TB, cfg config) *rig {
	r := &rig{t: t, clock: clock.NewManual(t0)}
	cfg.Clock, cfg.Logger = r.clock, slog.New(slog.DiscardHandler)
	if cfg.OnExpire == nil {
		cfg.OnExpire = func(context.Context, event) error { return nil }
	}
	var err error
	r.Engine, err = expiry.New(t.Context(), cfg)
	must(t, err)
	r.handler = Handler(r.Engine)
	return r
}

// bubble runs a test where real time stands still, so that no busy machine cuts a scan short.
func bubble(t *testing.T, cfg config, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, cfg)) })
}

// put adds objects, by default with the policy Never and the value secret.
func (r *rig) put(objects ...spec) {
	r.t.Helper()
	must(r.t, r.Update(r.t.Context(), func(tx *expiry.Tx[string]) error {
		for _, o := range objects {
			if o.Value == "" {
				o.Value = secret
			}
			if o.Policy.IsZero() {
				o.Policy = retention.Never()
			}
			if err := tx.Put(o); err != nil {
				return err
			}
		}
		return nil
	}))
}

// many returns n copies of o, with a number after the key.
func many(n int, o spec) []spec {
	objects := make([]spec, n)
	for i := range objects {
		objects[i] = o
		objects[i].Key = fmt.Sprintf("%s%03d", o.Key, i)
	}
	return objects
}

func at(d time.Duration) retention.Policy { return retention.Absolute(t0.Add(d)) }

func (r *rig) runAt(d time.Duration) {
	r.t.Helper()
	r.clock.Set(t0.Add(d))
	_, err := r.RunDue(r.t.Context())
	must(r.t, err)
}

func (r *rig) serve(req *http.Request) *httptest.ResponseRecorder {
	r.t.Helper()
	w := httptest.NewRecorder()
	r.handler.ServeHTTP(w, req)
	if strings.Contains(w.Body.String(), secret) {
		r.t.Errorf("%s shows a value:\n%s", req.URL, w.Body)
	}
	return w
}

func (r *rig) html(query string) *httptest.ResponseRecorder {
	r.t.Helper()
	return r.serve(httptest.NewRequest(http.MethodGet, "/"+query, nil))
}

// json returns a page as JSON, having checked that it also comes as HTML.
func (r *rig) json(query string, wantCode int) (p page) {
	r.t.Helper()
	req := httptest.NewRequest(http.MethodGet, "/"+query, nil)
	req.Header.Set("Accept", "application/json")
	w := r.serve(req)
	equal(r.t, "codes of "+query, []int{w.Code, r.html(query).Code}, []int{wantCode, wantCode})
	must(r.t, json.Unmarshal(w.Body.Bytes(), &p))
	return p
}

func (m *moment) UnmarshalText(text []byte) error { return m.at.UnmarshalText(text) }

func keyQuery(key string) string { return "?key=" + url.QueryEscape(key) }

func keysOf(t *table) (keys []string) {
	for _, r := range t.Rows {
		keys = append(keys, r.Key.Text)
	}
	return keys
}

func TestOnlyGetAndHeadAreAnswered(t *testing.T) {
	bubble(t, config{}, func(t *testing.T, r *rig) {
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete, http.MethodPatch, http.MethodOptions} {
			w := r.serve(httptest.NewRequest(method, "/", nil))
			equal(t, method, fmt.Sprint(w.Code, " ", w.Header().Get("Allow")), "405 GET, HEAD")
		}
		head := r.serve(httptest.NewRequest(http.MethodHead, "/", nil))
		equal(t, "HEAD's code and body", []int{head.Code, head.Body.Len()}, []int{http.StatusOK, 0})
		equal(t, "HEAD's header", head.Header(), r.html("").Header())
	})
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	bubble(t, config{}, func(t *testing.T, r *rig) {
		for query, want := range map[string]string{"?key=%zz": "%zz", "?format=xml": `"xml"`, "?phase=dead": `"dead"`, "?key=": "key"} {
			contains(t, fmt.Sprint(r.json(query, http.StatusBadRequest).Problems), want)
		}
		contains(t, fmt.Sprint(r.json("?key=gone", http.StatusNotFound).Problems), `"gone"`)
	})
}

func TestEveryResponseForbidsScriptsFramesAndCaches(t *testing.T) {
	bubble(t, config{}, func(t *testing.T, r *rig) {
		for query, contentType := range map[string]string{"": "text/html", "?key=gone": "text/html", "?format=json": "application/json"} {
			h := r.html(query).Header()
			contains(t, h.Get("Content-Type"), contentType)
			contains(t, h.Get("Content-Security-Policy"), "default-src 'none'; style-src 'sha256-", "frame-ancestors 'none'")
			equal(t, "headers", h.Get("X-Content-Type-Options")+" "+h.Get("Cache-Control"), "nosniff no-store")
		}
	})
}

func TestHostileKeysHoldsAndErrorsStayText(t *testing.T) {
	fail := func(_ context.Context, ev event) error { return expiry.Permanent(errors.New(ev.Key)) }
	markup := regexp.MustCompile(`<script|<img|</title><h1>|' onfocus|href="[^?]|[\x00\r\x{202e}]`)
	bubble(t, config{OnExpire: fail}, func(t *testing.T, r *rig) {
		for _, key := range hostile {
			r.put(spec{Key: key, Policy: at(0)})
		}
		r.runAt(0)
		for _, key := range hostile {
			must(t, r.Hold(t.Context(), key, key))
		}
		rows := r.json("?prefix=", http.StatusOK).Search.Rows
		equal(t, "rows", len(rows), len(hostile))
		for _, row := range rows {
			equal(t, "the linked object", r.json(row.Key.Href, http.StatusOK).Object.Key, row.Key)
			equal(t, "the linked hold", keysOf(r.json(row.Holds[0].Href, http.StatusOK).Search), []string{row.Key.Text})
			for _, query := range []string{"", row.Key.Href, row.Holds[0].Href, row.Key.Href + "x", "?prefix=" + url.QueryEscape(row.Key.Text)} {
				body := strings.ReplaceAll(r.html(query).Body.String(), "\r\n", "\n") // Git may have changed the template's
				if found := markup.FindString(body); found != "" {
					t.Errorf("%.60s has %q", query, found)
				}
			}
		}
	})
}
