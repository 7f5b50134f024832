package retention

import "fmt"

// MarshalText returns the text of [Period.String], or an error if p is invalid.
func (p Period) MarshalText() ([]byte, error) {
	if err := p.fault(); err != nil {
		return nil, fmt.Errorf("retention: %w", err)
	}
	return p.appendText(nil), nil
}

// UnmarshalText sets p as [ParsePeriod] reads text. On an error p is unchanged.
func (p *Period) UnmarshalText(text []byte) error {
	if err := checkInputLen(len(text)); err != nil {
		return parseError("period", "", err)
	}
	parsed, err := ParsePeriod(string(text))
	if err == nil {
		*p = parsed
	}
	return err
}

// MarshalText returns the text of [Policy.String], which is empty for the zero
// Policy. Any other invalid policy is an error.
func (p Policy) MarshalText() ([]byte, error) {
	if p.IsZero() {
		return []byte{}, nil
	}
	if err := p.Validate(); err != nil {
		return nil, err
	}
	return p.appendText(make([]byte, 0, p.textLen())), nil
}

// UnmarshalText sets p as [Parse] reads text, except that empty or blank text
// gives the zero Policy. On an error p is unchanged.
func (p *Policy) UnmarshalText(text []byte) error {
	if err := checkInputLen(len(text)); err != nil {
		return parseError("policy", "", err)
	}
	parsed, err := parseOptional(string(text))
	if err == nil {
		*p = parsed
	}
	return err
}
