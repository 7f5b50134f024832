package repo

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// codeIn returns the blocks of a page that are in the given language. There is at
// least one.
func codeIn(t *testing.T, name, language string) []block {
	t.Helper()
	p, err := readPage(os.DirFS(root), name)
	if err != nil {
		t.Fatal(err)
	}
	blocks := slices.DeleteFunc(p.blocks, func(b block) bool { return b.language != language })
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", name, language)
	}
	return blocks
}

// buildAndRun builds source, as a file of the given name, with a go command such as
// "build", and returns what the program prints.
func buildAndRun(t *testing.T, name, source string, command ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("builds and runs a program")
	}
	// The file lies outside the module, so it cannot import internal packages, but
	// it is built from here, so its imports come from this checkout.
	// An overlay shows it under the same path in every run, so that it is compiled once.
	dir, file := t.TempDir(), filepath.Join(os.TempDir(), "lapse_"+name)
	actual, overlay, binary := filepath.Join(dir, name), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "program.exe")
	paths, err := json.Marshal(map[string]any{"Replace": map[string]string{file: actual}})
	if err := errors.Join(err, os.WriteFile(actual, []byte(source), 0o600), os.WriteFile(overlay, paths, 0o600)); err != nil {
		t.Fatal(err)
	}
	publicPackages(t) // so that a change to the library runs this test again
	if out, err := exec.CommandContext(t.Context(), "go", append(command, "-ldflags=-s -w", "-overlay", overlay, "-o", binary, file)...).CombinedOutput(); err != nil {
		t.Fatalf("go %s: %v\n%s", command[0], err, out)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, binary).CombinedOutput()
	if err != nil {
		t.Fatalf("the program did not end well by itself: %v\n%s", err, out)
	}
	return string(out)
}

func TestReadmeProgramPrintsWhatTheReadmeShows(t *testing.T) {
	t.Parallel() // it waits for a real second
	got := buildAndRun(t, "main.go", codeIn(t, "README.md", "go")[0].code, "build")
	if want := codeIn(t, "README.md", "text")[0].code; got != want {
		t.Errorf("the program printed:\n%s\nthe README shows:\n%s", got, want)
	}
}

// The blocks of that page are one file of tests, in order.
func TestDocsTestsOfAServicePass(t *testing.T) {
	t.Parallel()
	source := `package service
import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"` + module + `clock"
	"` + module + `expiry"
	"` + module + `retention"
)
`
	for _, b := range codeIn(t, "docs/testing.md", "go") {
		source += b.code
	}
	got := buildAndRun(t, "service_test.go", source, "test", "-c")
	if !strings.HasSuffix(got, "PASS\n") || strings.Contains(got, "no tests to run") {
		t.Errorf("the tests printed:\n%s", got)
	}
}
