package rotation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/lapse/lapse/expiry"
)

// storedFormat is the version of stored, which docs/formats.md describes.
const storedFormat = 1

// stored is a record as JSON. The names of its fields, and of theirs, are the format.
type stored struct {
	Format  int
	Series  series   `json:",omitzero"`
	Version version  `json:",omitzero"`
	Values  [][]byte `json:",omitzero"`
}

// recordCodec stores records, and their values through the user's Codec.
type recordCodec[V any] struct{ values expiry.Codec[V] }

func (c recordCodec[V]) Encode(r record[V]) ([]byte, error) {
	s := stored{Format: storedFormat, Series: r.series, Version: r.version}
	for _, v := range r.values {
		data, err := c.values.Encode(v)
		if err != nil {
			return nil, codecError{err}
		}
		s.Values = append(s.Values, bytes.Clone(data))
	}
	return json.Marshal(s)
}

func (c recordCodec[V]) Decode(data []byte) (record[V], error) {
	var s stored
	err := json.Unmarshal(data, &s)
	switch {
	case s.Format > storedFormat:
		return record[V]{}, fmt.Errorf("its format %d is newer than this release's %d", s.Format, storedFormat)
	case err != nil:
		return record[V]{}, err
	case s.Format < 1 || s.Version.State != "" && len(s.Values) == 0:
		return record[V]{}, errors.New("it was not written by a Rotator; give each its own Config.Name")
	}
	r := record[V]{series: s.Series, version: s.Version}
	for _, data := range s.Values {
		v, err := c.values.Decode(data)
		if err != nil {
			return record[V]{}, codecError{err}
		}
		r.values = append(r.values, v)
	}
	return r, nil
}

// A codecError withholds the text of an error of the user's Codec, since parsers
// often quote their input.
type codecError struct{ err error }

func (e codecError) Error() string {
	return fmt.Sprintf("Config.Codec failed with a %T, whose text is withheld", e.err)
}

func (e codecError) Unwrap() error { return e.err }
