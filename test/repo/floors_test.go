package repo

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// floors lists packages from the lowest to the highest. None may import one of a
// higher floor, directly or through others.
var floors = [][]string{
	{"clock", "index", "internal/index", "retention"},
	{"internal/record"},
	{"internal/driver"},
	{"internal/rules", "internal/mem", "store/bolt", "store/postgres"},
	{"internal/delivery"},
	{"internal/engine", restOfInternal},
	{"expiry"},
	{"internal/pages", "internal/operator"},
	{"rotation", "inspect", "admin"},
}

// restOfInternal stands for each package under internal/ that floors does not name.
// So none of those imports the API: a helper of tests that does belongs in test/.
const restOfInternal = "internal/..."

// floorOf returns the floor of the package in dir, or -1.
func floorOf(dir string) int {
	return slices.IndexFunc(floors, func(floor []string) bool { return slices.Contains(floor, dir) })
}

// climbs describes each import by which the package in dir reaches a higher floor.
func climbs(dir string, importsOf func(dir string) []string) []string {
	own := floorOf(dir)
	if own < 0 && strings.HasPrefix(dir, "internal/") {
		own = floorOf(restOfInternal)
	}
	if own < 0 {
		return nil
	}
	var found []string
	reached := []string{dir}
	for i := 0; i < len(reached); i++ {
		for _, pkg := range importsOf(reached[i]) {
			switch to, ours := strings.CutPrefix(pkg, module); {
			case !ours || slices.Contains(reached, to):
			case floorOf(to) > own:
				found = append(found, fmt.Sprintf("%s is below %s, but %s imports that", dir, to, reached[i]))
			default:
				reached = append(reached, to)
			}
		}
	}
	return found
}

func TestNoPackageImportsAHigherFloor(t *testing.T) {
	importsOf := func(dir string) []string { return readImports(t, module+dir, false) }
	err := fs.WalkDir(os.DirFS(root), ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if isIgnored(dir) {
			return fs.SkipDir
		}
		for _, climb := range climbs(dir, importsOf) {
			t.Error(climb)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnImportOfAHigherFloorIsFoundAtAnyDepth(t *testing.T) {
	type graph map[string]string // each package has one import
	for _, c := range []struct {
		dir   string
		graph graph
		want  int
	}{
		{"internal/engine", graph{"internal/engine": "internal/delivery", "internal/delivery": "internal/rules"}, 0},
		{"internal/delivery", graph{"internal/delivery": "internal/engine"}, 1},
		{"internal/driver", graph{"internal/driver": "internal/a", "internal/a": "internal/rules"}, 1},
		{"internal/a", graph{"internal/a": "expiry"}, 1},
		{"test/internal/a", graph{"test/internal/a": "expiry"}, 0},
	} {
		got := climbs(c.dir, func(dir string) []string { return []string{path.Join(module, c.graph[dir])} })
		if len(got) != c.want {
			t.Errorf("%v: got %q, want %d", c.graph, got, c.want)
		}
	}
}

func TestTheRootHasNoGoFileButItsDoc(t *testing.T) {
	files, err := fs.Glob(os.DirFS(root), "*.go")
	if err != nil || !slices.Equal(files, []string{"doc.go"}) {
		t.Errorf("the root has %q, %v: checks of the repository belong in test/repo", files, err)
	}
}

func TestEveryPackageOfTheFloorsExists(t *testing.T) {
	for _, dir := range slices.Concat(floors...) {
		if _, err := os.Stat(inRoot(dir)); err != nil && dir != restOfInternal {
			t.Error(err)
		}
	}
}
