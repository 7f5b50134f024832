package export

import (
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/test/internal/stores"
)

var checksumField = regexp.MustCompile(`,"crc":"[0-9a-f]{8}"}\s*$`)

// reseal gives each line the checksum that docs/formats.md describes.
func reseal(stream string) string {
	var out strings.Builder
	crc := uint32(0)
	for line := range strings.Lines(stream) {
		start := checksumField.ReplaceAllString(strings.TrimSpace(line), "")
		crc = crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), []byte(start))
		fmt.Fprintf(&out, "%s,\"crc\":\"%08x\"}\n", start, crc)
	}
	return out.String()
}

func sample(t testing.TB) string {
	return strings.ReplaceAll(readFixture(t, "version1.jsonl"), "\r", "")
}

// lineOf returns the number of the first line that has the text.
func lineOf(stream, text string) int {
	before, _, _ := strings.Cut(stream, text)
	return strings.Count(before, "\n") + 1
}

func wantRefused(t *testing.T, store expiry.Store, stream string, line int, cause string) {
	t.Helper()
	err := newRig(t, store, "refuses", fixtureTime).e.Import(t.Context(), strings.NewReader(stream))
	if !errors.Is(err, expiry.ErrInvalid) || !strings.Contains(err.Error(), fmt.Sprintf("line %d:", line)) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want line %d and %q", err, line, cause)
	}
}

func TestALineThatIsCutChangedLostOrRepeatedIsNamed(t *testing.T) {
	lines := slices.Collect(strings.Lines(sample(t)))
	for i, line := range lines[1:] {
		before, after, number := strings.Join(lines[:i+1], ""), strings.Join(lines[i+2:], ""), i+2
		flipped := []byte(line)
		flipped[len(line)/2] ^= 1
		wantRefused(t, nil, before, number-1, "cut short")
		wantRefused(t, nil, before+line[:len(line)/2], number, "cut short")
		wantRefused(t, nil, before+string(flipped)+after, number, "damaged")
		wantRefused(t, nil, before+line+line+after, number+1, "")
		if after != "" {
			wantRefused(t, nil, before+after, number, "missing")
		}
	}
}

// A contradiction is an edit of the sample, after which its checksums are put right.
type contradiction struct {
	old, new string // new is empty to drop the first line that has old
	at       string // in the line that must be named
	cause    string
}

func (c contradiction) check(t *testing.T, store expiry.Store) {
	t.Helper()
	stream := sample(t)
	if !strings.Contains(stream, c.old) {
		t.Fatalf("the sample lacks %s", c.old)
	}
	if c.new == "" {
		i := lineOf(stream, c.old) - 1
		stream = strings.Join(slices.Delete(slices.Collect(strings.Lines(stream)), i, i+1), "")
	} else {
		stream = strings.Replace(stream, c.old, c.new, 1)
	}
	wantRefused(t, store, reseal(stream), lineOf(stream, c.at), c.cause)
}

func TestAStreamThatContradictsItselfIsRefused(t *testing.T) {
	for _, c := range []contradiction{
		{`"version":1`, `"version":2`, `"version"`, "upgrade lapse"},
		{`{"class":{"name":"paused"`, ``, `{"edition":{"class":"paused"`, `class "paused" is missing`},
		{`{"edition":{"class":"logs","edition":1`, ``, `{"edition":{"class":"logs"`, `edition 1 of class "logs" is missing`},
		{`{"edition":{"class":"logs","edition":2`, ``, `{"end"`, `edition 2 of class "logs" is missing`},
		{`"member":{"class":"logs"`, `"member":{"class":"lost"`, `"key":"log"`, `class "lost" is missing`},
		{`"member":{"class":"logs","edition":1`, `"member":{"class":"logs","edition":3`, `"key":"log"`, "edition 3"},
		{`{"object":{"key":"failed"`, ``, `{"end"`, "objects, and the stream has"},
		{`{"object":{"key":"backup/2"`, `{"object":{"key":"backup/1" `, `"backup/1" `, "repeats an earlier key"},
		{`{"object":{"key":"log"`, `{"object":{"key":"log","colour":1`, `"colour"`, `unknown field "colour"`},
		{`"policy":"never"`, `"policy":"nevermore"`, `nevermore`, "nevermore"},
		{`"late":"blocked"`, `"late":"stuck"`, `"stuck"`, "phase"},
		{`"uses":["used"]`, `"uses":["used","used"]`, `"uses"`, "repeated"},
		{`"uses":["used"]`, `"uses":["child"]`, `"uses"`, "its own"},
		{`"uses":["used"]`, `"owners":["used"],"uses":["used"]`, `"uses"`, "both Owners and Uses"},
		{`{"journal":{`, ``, `"number":1,`, "beyond the journal's last"},
		{`"lastID":`, `"lastID":1000000000000000`, `{"end"`, "over the limit"},
	} {
		c.check(t, nil)
	}
	twins := regexp.MustCompile(`("key":"backup/[12]","generation":)\d+`).ReplaceAllString(sample(t), "${1}999")
	wantRefused(t, nil, reseal(twins), lineOf(twins, `"key":"backup/2"`), "has its generation")
}

func TestEdgesAndCountsThatDisagreeAreRefusedByName(t *testing.T) {
	stores.Each(t, func(t *testing.T, store expiry.Store) {
		for _, c := range []contradiction{
			{`"uses":["used"]`, `"uses":["lost"]`, `{"end"`, `"lost" of "child" is missing`},
			{`"uses":["used"]`, `"uses":["failed"]`, `{"end"`, `"failed" does not count "child"`},
			{`"users":1`, `"users":2`, `{"end"`, `"used" counts 2`},
		} {
			c.check(t, store)
		}
		r := newRig(t, store, "refuses", fixtureTime) // what they have left is swept away
		must(t, r.e.Import(r.ctx, strings.NewReader(sample(t))))
		must(t, r.e.Resume(r.ctx, expiry.ImportPause))
		wantTranscript(r)
	})
}

func TestACycleIsRefusedByTheLineOfAnObjectInIt(t *testing.T) {
	r := newRig(t, nil, "chain", t0)
	for _, o := range []object{
		{Key: "root"}, {Key: "top", Uses: []string{"root"}}, {Key: "middle", Owners: []string{"top"}},
		{Key: "bottom", Owners: []string{"middle"}}, {Key: "leaf", Uses: []string{"bottom"}},
	} {
		o.Policy = retention.Never()
		must(t, r.e.Put(r.ctx, o))
	}
	chain := r.export()
	imported(t, nil, chain, t0)

	// The two users swap their targets, which leaves every count right.
	ring := reseal(strings.NewReplacer(`"uses":["root"]`, `"uses":["bottom"]`, `"uses":["bottom"]`, `"uses":["root"]`).Replace(chain))
	err := newRig(t, nil, "ring", t0).e.Import(r.ctx, strings.NewReader(ring))
	named := slices.ContainsFunc([]string{"top", "middle", "bottom"}, func(key string) bool {
		return strings.Contains(fmt.Sprint(err), fmt.Sprintf("line %d:", lineOf(ring, `"key":"`+key+`"`)))
	})
	if !errors.Is(err, expiry.ErrInvalid) || !errors.Is(err, expiry.ErrCycle) || !named {
		t.Errorf("got %v, want ErrInvalid and ErrCycle, and a line of the cycle", err)
	}
}

func TestWhatAnEditorDoesUnaskedChangesNothing(t *testing.T) {
	for name, stream := range map[string]string{
		"Windows":     "\ufeff" + strings.ReplaceAll(sample(t), "\n", "\r\n"),
		"BlankLines":  "\n" + strings.ReplaceAll(sample(t), "\n", " \n\t\n  "),
		"NoLastBreak": strings.TrimSpace(sample(t)),
		"Spaces":      strings.NewReplacer(`":`, `": `, `,"`, `, "`).Replace(sample(t)),
	} {
		t.Run(name, func(t *testing.T) { wantTranscript(imported(t, nil, stream, fixtureTime)) })
	}
}

func TestOtherConversionsAreRefusedWithTheirCause(t *testing.T) {
	stream := sample(t)
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + stream)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	wantRefused(t, nil, string(wide), 1, "UTF-16")
	wantRefused(t, nil, "\x1f\x8b\x08\x00", 1, "compressed")
	wantRefused(t, nil, strings.ReplaceAll(stream, "\n", "\r"), 1, "CR")
	wantRefused(t, nil, strings.ReplaceAll(stream, "{", "{\n"), 1, "one line")
	wantRefused(t, nil, strings.ReplaceAll(stream, "é", "\xe9"), lineOf(stream, "é"), "not UTF-8")
	wantRefused(t, nil, stream+stream, strings.Count(stream, "\n")+1, "after the closing line")
}
