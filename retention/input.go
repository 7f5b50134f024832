package retention

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxInputLen leaves room for the longest policy, indented or with wide spaces.
	maxInputLen = 4 * maxTextLen
	maxExcerpt  = 40 // bytes of the input that an error repeats in one place
)

// plainText undoes what editors do to text. The result has no blank at either
// end, and holds only printable ASCII and '\n', so that parsers can work on
// bytes. Text that is like that already is not copied.
func plainText(s string) (string, error) {
	if err := checkInputLen(len(s)); err != nil {
		return "", err
	}
	for i := range len(s) {
		if !isPlain(rune(s[i])) {
			return rewritePlain(s)
		}
	}
	return trimBlanks(s), nil
}

func checkInputLen(n int) error {
	if n > maxInputLen {
		return fmt.Errorf("text is too long: %d bytes, and the limit is %d KiB", n, maxInputLen>>10)
	}
	return nil
}

func isPlain(r rune) bool { return ' ' <= r && r <= '~' && r != '"' && r != '\'' && r != '`' }

func rewritePlain(s string) (string, error) {
	if strings.HasPrefix(s, "\xff\xfe") || strings.HasPrefix(s, "\xfe\xff") || strings.Contains(s, "\x00") {
		return "", errors.New("text looks like UTF-16 or holds a zero byte; save it as UTF-8")
	}
	b := make([]byte, 0, len(s))
	for i, r := range s {
		if '\uff01' <= r && r <= '\uff5e' { // full-width ASCII
			r -= '\uff01' - '!'
		}
		switch {
		case isPlain(r):
			b = append(b, byte(r))
		case strings.ContainsRune("\n\r\u0085\u2028\u2029", r):
			b = append(b, '\n')
		case unicode.IsSpace(r), strings.ContainsRune("\ufeff\u200b\u200e\u200f\u2060", r):
			// Dropping an invisible one instead could join two numbers into a third.
			b = append(b, ' ')
		case strings.ContainsRune("\u2010\u2011\u2012\u2013\u2212", r): // what word processors make of a hyphen
			b = append(b, '-')
		case (r == '\u00b5' || r == '\u03bc') && endsInNumber(b): // the micro sign or mu, in a unit
			b = append(b, 'u')
		case r == '`', unicode.Is(unicode.Quotation_Mark, r):
			return "", fmt.Errorf("stray quote %c at byte %d; remove the quotes", r, i+1)
		case r == utf8.RuneError && !strings.HasPrefix(s[i:], "\ufffd"):
			return "", fmt.Errorf("byte %d (%#x) is not UTF-8; save the text as UTF-8", i+1, s[i])
		default:
			return "", fmt.Errorf("unexpected character %#U at byte %d; type it in ASCII or remove it", r, i+1)
		}
	}
	return trimBlanks(string(b)), nil
}

func endsInNumber(b []byte) bool {
	b = bytes.TrimRight(b, " .")
	return len(b) > 0 && isDigitByte(b[len(b)-1])
}

// parseError says what was being read and, if there is any, from which plain text.
func parseError(what, text string, cause error) error {
	if text != "" {
		what += " " + excerpt(text)
	}
	return fmt.Errorf("retention: parse %s: %w", what, cause)
}

// excerpt quotes plain text for an error, cut short if it is long.
func excerpt(s string) string { return strconv.Quote(abridge(s)) }

func abridge(s string) string {
	if len(s) > maxExcerpt {
		return s[:maxExcerpt] + "..."
	}
	return s
}

func isBlankByte(c byte) bool  { return c == ' ' || c == '\n' }
func isDigitByte(c byte) bool  { return '0' <= c && c <= '9' }
func isLetterByte(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// cutWhile splits s before the first byte that is not in the class.
func cutWhile(s string, class func(byte) bool) (run, rest string) {
	i := 0
	for i < len(s) && class(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

func skipBlanks(s string) string {
	_, rest := cutWhile(s, isBlankByte)
	return rest
}

func trimBlanks(s string) string {
	for s != "" && isBlankByte(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return skipBlanks(s)
}

func startsWithDigit(s string) bool { return s != "" && isDigitByte(s[0]) }

// isKeyword reports whether the plain text s is one of words, in any capitals.
func isKeyword(s string, words ...string) bool {
	for _, word := range words {
		if len(s) == len(word) && strings.EqualFold(s, word) {
			return true
		}
	}
	return false
}
