package lapse

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// fenced returns the contents of the first block in markdown that is fenced with
// the given language, and the text after that block.
func fenced(t *testing.T, markdown, language string) (block, rest string) {
	t.Helper()
	_, rest, _ = strings.Cut(markdown, "\n```"+language+"\n")
	block, rest, ok := strings.Cut(rest, "\n```\n")
	if !ok {
		t.Fatalf("found no %s block", language)
	}
	return block + "\n", rest
}

func TestReadmeProgramPrintsWhatTheReadmeShows(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program, and runs it on the real clock")
	}
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	// Git may check text out with CRLF line ends.
	program, rest := fenced(t, strings.ReplaceAll(string(readme), "\r\n", "\n"), "go")
	want, _ := fenced(t, rest, "text")

	// The file lies outside the module, so it cannot import internal packages, but
	// it is built from here, so its imports come from this checkout.
	dir := t.TempDir()
	source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "readme.exe")
	if err := os.WriteFile(source, []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, source).CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got, err := exec.CommandContext(ctx, binary).CombinedOutput()
	if err != nil {
		t.Fatalf("the program did not end well by itself: %v\n%s", err, got)
	}
	if string(got) != want {
		t.Errorf("the program printed:\n%s\nthe README shows:\n%s", got, want)
	}
}
