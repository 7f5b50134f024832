// Package inspect serves a read-only page on which an operator can see what an
// [expiry.Engine] holds, when each object goes, and what keeps it.
//
//	mux.Handle("/debug/lapse/", inspect.Handler(engine))
//
// Like net/http/pprof, it has no authentication of its own. It shows keys, holds and
// the errors that handlers return, so serve it to operators only. It shows no value,
// nor the text of a panic or of a Codec's error, which may quote one.
//
// The path is ignored, so the handler works under any prefix. The query picks the page:
//
//	(none)        counts, what expires when, and the overdue, failed and held objects
//	?key=K        one object: its explanation, timeline and edges
//	?prefix=P     a search; also by phase=, held, hold=, owner= and uses=, in any combination
//	&format=json  the same page as JSON, as with "Accept: application/json"
//
// A key that is not plain text is shown as a quoted Go string, and a prefix may be
// typed as one. Pages are for people: their layout and their JSON may change.
//
// The work of a page is bounded, however many objects there are, and the page says
// what it has left out.
package inspect

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lapse/lapse/expiry"
)

// Handler returns the page for e. It answers GET and HEAD only, and changes nothing.
func Handler[V any](e *expiry.Engine[V]) http.Handler { return handler{newSource(e)} }

type handler struct{ source *source }

// A page is one response, in HTML or JSON. At most one of its views is set.
type page struct {
	Title    string    `json:"-"`
	Problems []string  `json:"problems,omitempty"`
	Overview *overview `json:"overview,omitempty"`
	Search   *table    `json:"search,omitempty"`
	Object   *object   `json:"object,omitempty"`

	Query url.Values `json:"-"`
	code  int
}

func (p *page) problem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Problems, text) {
		p.Problems = append(p.Problems, text)
	}
}

func (p *page) fail(code int, format string, args ...any) {
	p.code, p.Title = code, http.StatusText(code)
	p.problem(format, args...)
}

// JSONLink returns the address of the page as JSON.
func (p *page) JSONLink() string {
	return "?" + strings.TrimPrefix(p.Query.Encode()+"&format=json", "&")
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), pageTime)
	defer cancel()
	query, err := url.ParseQuery(r.URL.RawQuery)
	format := query.Get("format")
	query.Del("format")
	p := &page{Query: query, code: http.StatusOK}
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		p.fail(http.StatusMethodNotAllowed, "This page is read-only.")
	case err != nil:
		p.fail(http.StatusBadRequest, "The query cannot be read: %v.", err)
	case format != "" && format != "json":
		p.fail(http.StatusBadRequest, `There is no format %.40q. Leave it out, or use "json".`, format)
	case query.Has("key"):
		p.showObject(ctx, h.source, query.Get("key"))
	case slices.ContainsFunc(filters, query.Has):
		p.showSearch(ctx, h.source)
	default:
		p.showOverview(ctx, h.source)
	}
	p.write(w, r, format == "json" || strings.HasPrefix(r.Header.Get("Accept"), "application/json"))
}

func (p *page) write(w http.ResponseWriter, r *http.Request, asJSON bool) {
	var body bytes.Buffer
	var err error
	html, policy := layout()
	contentType := "text/html; charset=utf-8"
	if asJSON {
		enc := json.NewEncoder(&body)
		enc.SetIndent("", "  ")
		contentType, err = "application/json", enc.Encode(p)
	} else {
		err = html.Execute(&body, p)
	}
	if err != nil {
		http.Error(w, "inspect: "+err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(body.Len()))
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer") // addresses hold keys
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(p.code)
	if r.Method != http.MethodHead {
		_, _ = body.WriteTo(w) // fails only if the client has gone
	}
}

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
)

// layout returns the template, and a Content-Security-Policy that admits its style
// sheet and nothing else.
var layout = sync.OnceValues(func() (*template.Template, string) {
	css := strings.ReplaceAll(pageCSS, "\r", "") // as a browser does before it hashes
	sum := sha256.Sum256([]byte(css))
	policy := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"css":    func() template.CSS { return template.CSS(css) },
		"phases": func() []phaseCount { return byPhase(&expiry.Stats{}) },
		"number": number[int],
		"count":  number[uint64],
	}).Parse(pageHTML)), policy
})
