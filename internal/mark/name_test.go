package mark

import (
	"regexp"
	"strings"
	"testing"
)

func TestNamesFollowThePatternThatErrorsGive(t *testing.T) {
	re := regexp.MustCompile("^" + pattern + "$")
	names := []string{"", "ready", "backup.v2_done-1", "café", strings.Repeat("a", 63), strings.Repeat("a", 64)}
	for c := range 256 {
		s := string([]byte{byte(c)})
		names = append(names, s, s+"a", "a"+s, "a"+s+"a", strings.Repeat("a", 62)+s)
	}
	for _, name := range names {
		if err, want := CheckName(name), re.MatchString(name); (err == nil) != want {
			t.Errorf("CheckName(%q) = %v, but matching the pattern gives %t", name, err, want)
		}
	}
}

func TestErrorsQuoteABoundedPieceOfTheName(t *testing.T) {
	for name, want := range map[string]string{
		"":                         `mark "" does not match [a-z][a-z0-9_.-]{0,62}`,
		"Ready":                    `mark "Ready" does not match [a-z][a-z0-9_.-]{0,62}`,
		"a\n\xff":                  `mark "a\n\xff" does not match [a-z][a-z0-9_.-]{0,62}`,
		strings.Repeat("x", 1<<20): `mark "` + strings.Repeat("x", 63) + `"... is 1048576 bytes long and does not match [a-z][a-z0-9_.-]{0,62}`,
	} {
		if err := CheckName(name); err == nil || err.Error() != want {
			t.Errorf("got %.200v, want %s", err, want)
		}
	}
}

func TestAValidNameCostsNoAllocation(t *testing.T) {
	name := strings.Repeat("a", 63)
	allocs := testing.AllocsPerRun(100, func() {
		if err := CheckName(name); err != nil {
			t.Fatal(err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want 0", allocs)
	}
}
