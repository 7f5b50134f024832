package prom

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	promtool, err := exec.LookPath("promtool")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	must(t, err)
	for _, args := range [][]string{{"check", "rules", "alerts.yml"}, {"test", "rules", "testdata/alerts_test.yml"}} {
		if out, err := exec.CommandContext(t.Context(), promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %q: %v\n%s", args, err, out)
		}
	}
}

// readText returns a file's text with Unix line ends, whatever Git made of them.
func readText(name string) (string, error) {
	data, err := os.ReadFile(name)
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

func TestAlertsUseOnlyMetricsThatExist(t *testing.T) {
	rules, err := readText("alerts.yml")
	must(t, err)
	var exist []string
	for series := range scrape(t, newRig(t, config{}).registry) {
		exist = append(exist, strings.Fields(series)[0])
	}
	used := regexp.MustCompile(`lapse_\w+`).FindAllString(rules, -1)
	if len(used) == 0 {
		t.Error("the rules use no metric")
	}
	for _, name := range used {
		if !slices.Contains(exist, name) {
			t.Errorf("there is no metric %s", name)
		}
	}
}

func TestTheManualShowsTheAlerts(t *testing.T) {
	if _, err := os.Stat("../../go.mod"); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the manual is not part of this module")
	}
	manual, err := readText("../../docs/operations.md")
	must(t, err)
	rules, err := readText("alerts.yml")
	must(t, err)
	if !strings.Contains(manual, "```yaml\n"+rules+"```") {
		t.Error("docs/operations.md does not show alerts.yml as it is")
	}
}
