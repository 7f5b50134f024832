package retention

import (
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
)

// Value makes p a value for a column of text, through database/sql or pgx. For a
// column of JSON, pgx sends that text as a JSON string. The zero Policy is empty text.
func (p Policy) Value() (driver.Value, error) { return columnValue(p) }

// Scan reads a column of text or JSON as [Policy.UnmarshalText] does. NULL gives the zero Policy.
func (p *Policy) Scan(src any) error {
	if isNull(src) {
		*p = Policy{}
		return nil
	}
	return scanColumn(p, "policy", src)
}

// Value makes p a value for a column, as [Policy.Value] does.
func (p Period) Value() (driver.Value, error) { return columnValue(p) }

// Scan reads a column of text or JSON as [ParsePeriod] does. NULL is an error, since the zero
// Period would mean "at once". For a column that may be NULL, scan into a pointer or an sql.Null.
func (p *Period) Scan(src any) error { return scanColumn(p, "period", src) }

// Value makes w a value for a column, as [Policy.Value] does.
func (w Window) Value() (driver.Value, error) { return columnValue(w) }

// Scan reads a column of text or JSON as [ParseWindow] does. NULL is an error, since the zero
// Window is always open. For a column that may be NULL, scan into a pointer or an sql.Null.
func (w *Window) Scan(src any) error { return scanColumn(w, "window", src) }

// columnValue is the body of the Value methods, which must call it directly.
//
// Value is not told the type of the column. pgx knows it, but prefers Value to MarshalJSON
// and sends a string as it is, which a column of JSON refuses. Given a textOrJSON, it
// chooses by the column. database/sql refuses that type on behalf of every other driver,
// and no interface tells the two callers apart. So the stack has to.
func columnValue(v encoding.TextMarshaler) (driver.Value, error) {
	text, err := v.MarshalText()
	if err != nil {
		return nil, err
	}
	const callerOfValue = 3 // above runtime.Callers, columnValue and Value
	var pc [1]uintptr
	runtime.Callers(callerOfValue, pc[:])
	caller, _ := runtime.CallersFrames(pc[:]).Next()
	if strings.HasPrefix(caller.Function, "github.com/jackc/pgx/v5/pgtype.") {
		return textOrJSON(text), nil
	}
	return string(text), nil
}

// A textOrJSON is quoted by pgx for a column of JSON, and is a string for any other.
type textOrJSON string

func (s textOrJSON) MarshalJSON() ([]byte, error) { return json.Marshal(string(s)) }

// isNull tells whether a column is NULL, or JSON's null.
func isNull(src any) bool {
	data, ok := src.([]byte)
	return src == nil || ok && strings.TrimSpace(string(data)) == "null"
}

func scanColumn(into encoding.TextUnmarshaler, what string, src any) error {
	if isNull(src) {
		return fmt.Errorf("retention: scan a %s: the column is NULL; scan into a pointer or an sql.Null", what)
	}
	var text string
	switch src := src.(type) {
	case string:
		text = src
	case []byte:
		text = string(src)
	default:
		return fmt.Errorf("retention: scan a %s: the column holds a %T, not text", what, src)
	}
	if strings.HasPrefix(strings.TrimSpace(text), `"`) && json.Valid([]byte(text)) { // the column is of JSON
		return json.Unmarshal([]byte(text), into)
	}
	return into.UnmarshalText([]byte(text))
}
