package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
)

// The chart is a grid of panels, one for each timed row, with a bar for each
// contender. These are its measures, in pixels.
const (
	chartColumns = 3
	chartMargin  = 20
	panelWidth   = 290
	labelWidth   = 62
	barWidth     = 128
	barPitch     = 17
)

// The chart paints its own background, since an image cannot tell the colour
// of the page around it. A viewer that knows of dark schemes gets a dark one.
const chartStyle = `<style>
text{font:12px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#1f2328}
.page{fill:#fff;stroke:#d1d9e0}.ours{fill:#0969da}.peer{fill:#a5aeb8}.note{fill:#59636e}
.title{font-size:15px;font-weight:600}.strong{font-weight:600}
@media (prefers-color-scheme:dark){
text{fill:#e6edf3}.page{fill:#0d1117;stroke:#3d444d}.ours{fill:#4493f8}.peer{fill:#656c76}.note{fill:#9198a1}
}
</style>
`

// chart draws the timed rows at the size at which targets are judged.
func (res results) chart() (string, error) {
	size := judgedSize(res.Sizes)
	var body strings.Builder
	y, drawn := chartMargin, map[string]bool{}
	for _, keys := range keyKinds {
		// Each row is drawn once, for the first kind of key that has it.
		lines := slices.DeleteFunc(res.lines(keys, size), func(l line) bool {
			_, ran := l.medians[l.ours]
			return l.unit != nanoseconds || !ran || drawn[l.name]
		})
		if len(lines) == 0 {
			continue
		}
		writeText(&body, chartMargin, y+14, "title", fmt.Sprintf("Nanoseconds an operation, %s live %s keys (shorter is better)", grouped(size), keys))
		y += 30
		for band := range slices.Chunk(lines, chartColumns) {
			height := 0
			for i, l := range band {
				height = max(height, l.drawPanel(&body, chartMargin+i*panelWidth, y))
				drawn[l.name] = true
			}
			y += height + 16
		}
	}
	if len(drawn) == 0 {
		return "", errors.New("nothing to chart: lapse ran in no timed row at the judged size")
	}
	writeText(&body, chartMargin, y+8, "note", "Medians. Each panel has its own scale, from zero. A ratio is the best peer's time over lapse's.")
	writeText(&body, chartMargin, y+25, "note", fmt.Sprintf("%s, %s, %d cores", res.Go, res.CPU, res.Cores))

	width, height := 2*chartMargin+chartColumns*panelWidth, y+25+chartMargin
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Time an operation for lapse and its peers</title>
%[3]s<rect class="page" x="0.5" y="0.5" width="%[4]d" height="%[5]d" rx="6"/>
%[6]s</svg>
`, width, height, chartStyle, width-1, height-1, body.String()), nil
}

// drawPanel draws l with its top left corner at x, y, and returns its height.
func (l line) drawPanel(b *strings.Builder, x, y int) int {
	writeText(b, x, y+12, "strong", l.title)
	shown := slices.DeleteFunc(l.contenders(), func(c string) bool {
		_, ran := l.medians[c]
		return !ran || c == floor
	})
	longest := 1.0
	for _, c := range shown {
		longest = max(longest, l.medians[c].Value)
	}
	height := 20
	for _, c := range shown {
		value := l.medians[c].Value
		name, label, bar, style := c, figure(value), "peer", "note"
		if c == l.ours {
			name, bar, style = "lapse", "ours", "strong"
			if ratio, best := l.ratio(l.peers, byValue); best != "" {
				label += " · " + times(ratio)
			}
		}
		length := max(int(value/longest*barWidth), 1)
		writeText(b, x, y+height+11, style, name)
		fmt.Fprintf(b, `<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="2"/>`+"\n", bar, x+labelWidth, y+height, length, barPitch-4)
		writeText(b, x+labelWidth+length+5, y+height+11, style, label)
		height += barPitch
	}
	return height
}

func writeText(b *strings.Builder, x, y int, class, text string) {
	fmt.Fprintf(b, `<text class="%s" x="%d" y="%d">%s</text>`+"\n", class, x, y, html.EscapeString(text))
}

func (res results) writeChart(path string) error {
	svg, err := res.chart()
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(svg), 0o644)
}
