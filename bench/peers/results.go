package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// results are the raw samples of one command, and where they were taken.
type results struct {
	Go      string   `json:"go"`
	CPU     string   `json:"cpu"`
	Cores   int      `json:"cores"`
	Command string   `json:"command"`
	Peers   []string `json:"peers"` // modules, with their versions
	Rows    []string `json:"rows"`
	Sizes   []int    `json:"sizes"` // those at which the peers ran too
	Samples []sample `json:"samples"`
}

// A sample is what one process measured, and what it took.
type sample struct {
	Suite      string             `json:"suite"`
	Contender  string             `json:"contender"`
	Keys       string             `json:"keys"`
	Size       int                `json:"size"`
	Seconds    float64            `json:"seconds"`
	CPUSeconds float64            `json:"cpuSeconds"`
	Readings   map[string]reading `json:"readings"`
}

func newResults(s selection, args []string) results {
	res := results{
		Go:      fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH),
		CPU:     cpuModel(),
		Cores:   runtime.GOMAXPROCS(0),
		Command: strings.Join(append([]string{"go run ."}, args...), " "),
		Rows:    s.rows,
		Sizes:   s.sizes,
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range info.Deps {
			if strings.Contains(m.Path, ttlCache) || strings.Contains(m.Path, otterName) {
				res.Peers = append(res.Peers, strings.TrimPrefix(m.Path, "github.com/")+" "+m.Version)
			}
		}
	}
	return res
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	for line := range strings.Lines(string(info)) {
		if name, model, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "model name" {
			return strings.TrimSpace(model)
		}
	}
	return "unknown CPU"
}

func (res results) save(path string) error {
	text, err := json.Marshal(res)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

func load(path string) (res results, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return res, err
	}
	if err := json.Unmarshal(text, &res); err != nil {
		return res, fmt.Errorf("%s: %w", path, err)
	}
	if len(res.Samples) == 0 {
		return res, fmt.Errorf("%s holds no samples", path)
	}
	return res, nil
}

// median returns the middle of xs, which it sorts and which must not be empty.
func median(xs []float64) float64 {
	slices.Sort(xs)
	return (xs[(len(xs)-1)/2] + xs[len(xs)/2]) / 2
}

// A line is the medians of one row, at one size and kind of key.
type line struct {
	row
	medians map[string]reading // by contender
	repeats int                // the fewest samples behind any of them
}

func (res results) line(r row, keys string, size int) line {
	l := line{row: r, medians: map[string]reading{}}
	if !slices.Contains(res.Rows, r.name) || r.ours == engine && keys != stringKeys {
		return l
	}
	for _, c := range r.contenders() {
		var values, cpus []float64
		for _, s := range res.Samples {
			if got, ok := s.Readings[r.metric()]; ok && s.Contender == c && s.Keys == keys && s.Size == size {
				values, cpus = append(values, got.Value), append(cpus, got.CPU)
			}
		}
		if n := len(values); n > 0 {
			l.medians[c] = reading{median(values), median(cpus)}
			if l.repeats == 0 || n < l.repeats {
				l.repeats = n
			}
		}
	}
	return l
}

// lines returns those of the rows that have a figure.
func (res results) lines(keys string, size int) []line {
	var lines []line
	for _, r := range rows {
		if l := res.line(r, keys, size); len(l.medians) > 0 {
			lines = append(lines, l)
		}
	}
	return lines
}

// A measure picks one of the two figures of a reading, if it is known.
type measure func(reading) (float64, bool)

func byValue(r reading) (float64, bool) { return r.Value, true }
func byCPU(r reading) (float64, bool)   { return r.CPU, r.CPU > 0 }

// ratio divides the least figure among peers by ours, so that above 1 is a
// win. best names that peer, and is empty if there is nothing to compare.
func (l line) ratio(peers []string, by measure) (ratio float64, best string) {
	figure := func(c string) (float64, bool) {
		r, ran := l.medians[c]
		x, known := by(r)
		return x, ran && known
	}
	var least float64
	for _, p := range peers {
		if x, ok := figure(p); ok && (best == "" || x < least) {
			least, best = x, p
		}
	}
	ours, ok := figure(l.ours)
	switch {
	case !ok || best == "":
		return 0, ""
	case ours == least: // both may be zero
		return 1, best
	}
	return least / ours, best
}
