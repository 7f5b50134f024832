package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The generated part of a page lies between these.
const (
	beginMarker = "<!-- results: begin -->"
	endMarker   = "<!-- results: end -->"
)

// readPage returns the text of a page before and after its generated part.
func readPage(path string) (before, after string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	before, rest, _ := strings.Cut(string(text), beginMarker)
	_, after, ok := strings.Cut(rest, endMarker)
	if !ok {
		return "", "", fmt.Errorf("%s has no %s followed by %s", path, beginMarker, endMarker)
	}
	return before, after, nil
}

// writePage replaces the generated part of a page, and the chart of the same name.
func (res results) writePage(path string) error {
	before, after, err := readPage(path)
	if err != nil {
		return err
	}
	chart := strings.TrimSuffix(path, filepath.Ext(path)) + ".svg"
	if err := res.writeChart(chart); err != nil {
		return err
	}
	part := fmt.Sprintf("\n\n![Time an operation for lapse and its peers, drawn from the tables below](%s)\n\n%s\n", filepath.Base(chart), res.markdown())
	return os.WriteFile(path, []byte(before+beginMarker+part+endMarker+after), 0o644)
}
