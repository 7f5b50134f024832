package repo

import (
	"fmt"
	"go/build"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module   = "github.com/lapse/lapse/"
	btree    = "github.com/google/btree"
	benclock = "github.com/benbjohnson/clock"
	rapid    = "pgregory.net/rapid"
)

// core lists the packages that a service must be able to embed at little cost.
var core = []string{"clock", "index", "retention", "expiry", "rotation"}

// An edge is one import on the way from a core package to something that it needs.
type edge struct {
	root, from, to string
	test           bool // only tests need it
}

// ban returns the reason why an import is not allowed, or "".
func ban(e edge) string {
	switch {
	case e.root == module+"retention" && e.to == module+"clock" && !e.test:
		return "retention is pure: a deadline depends only on the times that it is given"
	case isStandard(e.to) || strings.HasPrefix(e.to, module):
		return ""
	case e.to == btree:
		return unless(e.from == module+"internal/index" || e.from == module+"internal/sorted", "btree is archived, and must stay replaceable behind internal/index and internal/sorted")
	case e.to == benclock:
		return unless(e.from == module+"clock" || e.test, "benbjohnson/clock is archived, and must stay behind clock.Wrap")
	case e.to == rapid:
		return unless(e.test, "rapid is for tests, and adds flags to any program that links it")
	case e.test:
		return "a user's go mod tidy downloads what the core's tests import; move the test out of the core"
	default:
		return "every service that embeds the core would have to download, audit and link it"
	}
}

func unless(allowed bool, reason string) string {
	if allowed {
		return ""
	}
	return reason
}

func isStandard(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return !strings.Contains(first, ".")
}

// violations describes each banned import that root, or the tests of any package
// of this module that it needs, can reach.
func violations(root string, importsOf func(pkg string, tests bool) []string) []string {
	var found []string
	seen := map[edge]bool{}
	var follow func(pkg string, imports []string, test bool)
	enter := func(pkg string, test bool) {
		follow(pkg, importsOf(pkg, false), test)
		if !test && strings.HasPrefix(pkg, module) {
			follow(pkg, importsOf(pkg, true), true)
		}
	}
	follow = func(pkg string, imports []string, test bool) {
		for _, to := range imports {
			e := edge{root: root, from: pkg, to: to, test: test}
			if seen[e] {
				continue
			}
			seen[e] = true
			if reason := ban(e); reason != "" {
				found = append(found, fmt.Sprintf("%s must not import %s: %s", pkg, to, reason))
			} else if !isStandard(to) {
				enter(to, test)
			}
		}
	}
	enter(root, false)
	return found
}

// foreignFolders remembers where the packages of other modules are, since finding one
// runs the go command.
var foreignFolders = map[string]string{}

func folderOf(t *testing.T, pkg string) string {
	if dir, ours := strings.CutPrefix(pkg, module); ours {
		return inRoot(dir)
	}
	if foreignFolders[pkg] == "" {
		p, err := build.Import(pkg, "", build.FindOnly)
		if err != nil {
			t.Fatal(err)
		}
		foreignFolders[pkg] = p.Dir
	}
	return foreignFolders[pkg]
}

// readImports returns what a package's code, or its tests, import on any system
// and under any build tag.
func readImports(t *testing.T, pkg string, tests bool) []string {
	dir := folderOf(t, pkg)
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	paths := map[string]bool{}
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") != tests {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		if file.Name.Name == "main" {
			continue // a generator or tool beside the package
		}
		for _, spec := range file.Imports {
			path, err := strconv.Unquote(spec.Path.Value)
			if err != nil {
				t.Fatal(err)
			}
			paths[path] = true
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

func TestCoreImportsOnlyWhatItMay(t *testing.T) {
	for _, name := range core {
		t.Run(name, func(t *testing.T) {
			importsOf := func(pkg string, tests bool) []string { return readImports(t, pkg, tests) }
			if len(importsOf(module+name, false)) == 0 {
				t.Fatal("found no imports to check")
			}
			for _, v := range violations(module+name, importsOf) {
				t.Error(v)
			}
		})
	}
}

func TestBannedImportsAreFoundAtAnyDepth(t *testing.T) {
	const other = "example.com/other"
	type graph map[string][]string // the imports of a package's tests are under "name_test"
	for _, c := range []struct {
		root  string
		graph graph
		want  string // part of the one violation
	}{
		{"expiry", graph{"expiry": {module + "a"}, "a": {other}}, "download, audit and link"},
		{"expiry", graph{"expiry": {btree}}, "behind internal/index"},
		{"expiry", graph{"expiry": {benclock}, "expiry_test": {benclock}}, "behind clock.Wrap"},
		{"expiry", graph{"expiry": {module + "a"}, "expiry_test": {module + "a"}, "a": {rapid}}, "rapid is for tests"},
		{"expiry", graph{"expiry_test": {module + "a"}, "a": {rapid, other}}, "go mod tidy"},
		{"expiry", graph{"expiry": {module + "a"}, "a_test": {module + "a", other}}, "go mod tidy"},
		{"index", graph{"index": {module + "internal/index"}, "internal/index": {btree}, btree: {"sort", other}}, "download, audit and link"},
		{"retention", graph{"retention": {module + "a"}, "a": {module + "clock"}}, "retention is pure"},
	} {
		got := violations(module+c.root, func(pkg string, tests bool) []string {
			if tests {
				pkg += "_test"
			}
			return c.graph[strings.TrimPrefix(pkg, module)]
		})
		if len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("%v: got %q, want one violation with %q", c.graph, got, c.want)
		}
	}
}
