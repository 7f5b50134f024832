// Package mark holds the rule for the name of a mark, which policies and the
// Engine share.
package mark

import "fmt"

const (
	maxLen  = 63
	pattern = "[a-z][a-z0-9_.-]{0,62}"
)

// CheckName returns an error unless name is a lower-case ASCII letter followed
// by at most 62 such letters, digits, underscores, dots and hyphens. It
// allocates nothing for a valid name. The error is short for a name of any
// length, and has no package prefix: the caller adds its own.
func CheckName(name string) error {
	if len(name) > maxLen {
		return fmt.Errorf("mark %q... is %d bytes long and does not match %s", name[:maxLen], len(name), pattern)
	}
	if !wellSpelled(name) {
		return fmt.Errorf("mark %q does not match %s", name, pattern)
	}
	return nil
}

func wellSpelled(name string) bool {
	for i := range len(name) {
		switch c := name[i]; {
		case 'a' <= c && c <= 'z':
		case i > 0 && ('0' <= c && c <= '9' || c == '_' || c == '.' || c == '-'):
		default:
			return false
		}
	}
	return name != ""
}
