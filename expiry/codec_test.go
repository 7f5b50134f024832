package expiry_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// A pickyCodec stores a string as it is. While picky, it decodes none that
// starts with "bad".
type pickyCodec struct{ lenient atomic.Bool }

func (*pickyCodec) Encode(v string) ([]byte, error) { return []byte(v), nil }

func (c *pickyCodec) Decode(data []byte) (string, error) {
	if strings.HasPrefix(string(data), "bad") && !c.lenient.Load() {
		return "", errBoom
	}
	return string(data), nil
}

// A sharingCodec copies nothing.
type sharingCodec struct{}

func (sharingCodec) Encode(v []byte) ([]byte, error)    { return v, nil }
func (sharingCodec) Decode(data []byte) ([]byte, error) { return data, nil }

func storedEngine[V any](t *testing.T, codec expiry.Codec[V]) *expiry.Engine[V] {
	t.Helper()
	return newEngine(t, expiry.Config[V]{Store: newFakeStore(0), Name: "test", Codec: codec})
}

func putValue[V any](t *testing.T, e *expiry.Engine[V], v V) error {
	return e.Put(t.Context(), expiry.Object[V]{Key: "a", Value: v, Policy: retention.Never()})
}

func wantValue[V any](t *testing.T, e *expiry.Engine[V], want V) {
	t.Helper()
	s, err := e.Get(t.Context(), "a")
	must(t, err)
	if !reflect.DeepEqual(s.Value, want) {
		t.Errorf("the value is %.60v, want %.60v", any(s.Value), any(want))
	}
}

func wantKeptByJSON[V any](t *testing.T, v V) {
	t.Helper()
	e := storedEngine[V](t, nil)
	must(t, putValue(t, e, v))
	wantValue(t, e, v)
}

func wantRefusedByJSON[V any](t *testing.T, cause string) {
	t.Helper()
	_, err := expiry.New(t.Context(), expiry.Config[V]{Store: newFakeStore(0), Name: "test"})
	if !errors.Is(err, expiry.ErrInvalid) || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "Config.Codec") {
		t.Errorf("New for a %v returned %v, want an ErrInvalid that says %q and asks for a Codec", reflect.TypeFor[V](), err, cause)
	}
	newEngine(t, expiry.Config[V]{}) // memory does not encode
}

type (
	hiddenFields struct{ _ int }
	plainFields  struct{ ID int }
	linkedValue  struct{ Next *linkedValue }
	writeOnly    struct{ id int }
)

func (w writeOnly) MarshalJSON() ([]byte, error) { return json.Marshal(w.id) }

func TestJSONKeepsOrdinaryValues(t *testing.T) {
	wantKeptByJSON(t, "text")
	wantKeptByJSON(t, struct{}{})
	wantKeptByJSON(t, uint64(math.MaxUint64))
	wantKeptByJSON(t, []byte{0, 0xff})
	wantKeptByJSON(t, (*plainFields)(nil))
	wantKeptByJSON(t, map[string][]plainFields{"a": {{1}}})
	wantKeptByJSON(t, struct{ plainFields }{plainFields{1}})
	wantKeptByJSON(t, linkedValue{&linkedValue{}})
	wantKeptByJSON(t, t0)
	wantKeptByJSON(t, netip.MustParseAddr("192.0.2.1"))
	wantKeptByJSON(t, *big.NewInt(7)) // its methods are on the pointer
	wantKeptByJSON[any](t, "text")
	wantKeptByJSON(t, struct {
		ID   int
		Done chan bool `json:"-"`
	}{ID: 1})
}

func TestNewRefusesAValueThatJSONWouldEmpty(t *testing.T) {
	wantRefusedByJSON[hiddenFields](t, "no exported field")
	wantRefusedByJSON[*hiddenFields](t, "no exported field")
	wantRefusedByJSON[map[string][]hiddenFields](t, "no exported field")
	wantRefusedByJSON[struct{ hiddenFields }](t, "no exported field")
	wantRefusedByJSON[struct{ Inner hiddenFields }](t, "hiddenFields")
	wantRefusedByJSON[struct {
		ID int `json:"-"`
	}](t, "no exported field")
	wantRefusedByJSON[struct{ Err error }](t, "interface")
	wantRefusedByJSON[func()](t, "func()")
	wantRefusedByJSON[chan int](t, "chan int")
}

// Each would be stored without complaint, and fail or come back empty when it is due.
func TestNewRefusesAValueThatJSONCannotReadBack(t *testing.T) {
	wantRefusedByJSON[writeOnly](t, "writeOnly")
	wantRefusedByJSON[struct{ *plainFields }](t, "plainFields")
}

func TestAValueThatDoesNotEncodeIsRefused(t *testing.T) {
	e := storedEngine[float64](t, nil)
	must(t, putValue(t, e, 1))
	wantInvalid(t, putValue(t, e, math.NaN()), "encode the value")
	wantValue(t, e, 1)
}

func TestAnEncodedValueMayHaveOneMiB(t *testing.T) {
	largest := strings.Repeat("x", 1<<20)
	e := storedEngine(t, new(pickyCodec))
	must(t, putValue(t, e, largest))
	wantInvalid(t, putValue(t, e, largest+"x"), "1048577 bytes")
	wantInvalid(t, e.Update(t.Context(), func(tx *expiry.Tx[string]) error {
		return tx.Put(object{Key: "a", Value: largest + "x", Policy: retention.Never()})
	}), "1048577 bytes")
	wantValue(t, e, largest)

	wantInvalid(t, putValue(t, storedEngine[string](t, nil), largest), "1048578 bytes") // with its quotes
	must(t, putValue(t, newEngine(t, config{}), largest+"x"))
}

func TestACodecSharesNoBytesWithTheStore(t *testing.T) {
	e := storedEngine(t, sharingCodec{})
	value := []byte("kept")
	must(t, putValue(t, e, value))
	clear(value)
	s, err := e.Get(t.Context(), "a")
	must(t, err)
	clear(s.Value)
	wantValue(t, e, []byte("kept"))
}

// withBadValues calls f with the objects "bad1", "a", "bad2" and "b", due in that
// order. The bad ones do not decode.
func withBadValues(t *testing.T, cfg config, f func(*bubble, *pickyCodec)) {
	t.Helper()
	codec := new(pickyCodec)
	if cfg.Codec == nil {
		cfg.Codec = codec
	}
	inBubble(t, newFakeStore(0).under(cfg), func(b *bubble) {
		for _, key := range []string{"bad1", "a", "bad2", "b"} {
			must(b.T, b.e.Put(b.Context(), object{Key: key, Value: key, Policy: retention.Absolute(b.start)}))
		}
		f(b, codec)
	})
}

func TestAValueThatDoesNotDecodeIsNamedByGetAndList(t *testing.T) {
	withBadValues(t, config{}, func(b *bubble, _ *pickyCodec) {
		if _, err := b.e.Get(b.Context(), "bad1"); !errors.Is(err, errBoom) || !strings.Contains(err.Error(), `"bad1"`) {
			b.Errorf("Get returned %v, want the Codec's error and the key", err)
		}
		failed := make(map[string]bool)
		for s, err := range b.e.List(b.Context(), expiry.Query{}) {
			failed[s.Key] = errors.Is(err, errBoom)
		}
		if want := map[string]bool{"bad1": true, "a": false, "bad2": true, "b": false}; !reflect.DeepEqual(failed, want) {
			b.Errorf("List failed on %v, want %v", failed, want)
		}
	})
}

func TestAValueThatDoesNotDecodeCanBeHeldReplacedAndRemoved(t *testing.T) {
	withBadValues(t, config{}, func(b *bubble, _ *pickyCodec) {
		must(b.T, b.e.Hold(b.Context(), "bad1", "legal"))
		b.put(0, "bad1")
		b.wantStatus("bad1", expiry.Blocked, 0, "")
		must(b.T, b.e.Remove(b.Context(), "bad2"))
		b.wantObjects(3)
	})
}

func TestAValueThatDoesNotDecodeIsRetriedAndReachesNoHandler(t *testing.T) {
	withBadValues(t, config{}, func(b *bubble, codec *pickyCodec) {
		b.run()
		b.wantCalls("a@0s", "b@0s")
		codec.lenient.Store(true)
		b.wantStatus("bad1", expiry.Retrying, 1, "decode the value: boom")
		b.pass(time.Second)
		b.wantCalls("bad1@1s", "bad2@1s")
		b.wantObjects(0)
	})
}

func TestAValueThatDoesNotDecodeIsLeftOutOfItsBatch(t *testing.T) {
	errOther := errors.New("other")
	for name, c := range map[string]struct {
		result error
		left   []string // besides the bad ones
	}{
		"Success":    {nil, nil},
		"Error":      {errOther, []string{"a", "b"}},
		"BatchError": {expiry.BatchError{nil, errOther}, []string{"b"}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := config{OnExpireBatch: func(context.Context, []event) error { return c.result }}
			withBadValues(t, cfg, func(b *bubble, codec *pickyCodec) {
				b.run()
				b.wantCalls("a,b@0s")
				codec.lenient.Store(true)
				b.wantObjects(2 + len(c.left))
				b.wantStatus("bad1", expiry.Retrying, 1, "decode the value")
				b.wantStatus("bad2", expiry.Retrying, 1, "decode the value")
				for _, key := range c.left {
					b.wantStatus(key, expiry.Retrying, 1, "other")
				}
			})
		})
	}
}

// A panickyCodec panics where a pickyCodec fails.
type panickyCodec struct{ pickyCodec }

func (c *panickyCodec) Decode(data []byte) (string, error) {
	v, err := c.pickyCodec.Decode(data)
	if err != nil {
		panic(err)
	}
	return v, nil
}

func TestAPanicInDecodeFailsOnlyItsObject(t *testing.T) {
	cfg := config{Codec: new(panickyCodec), OnExpireBatch: func(context.Context, []event) error { return nil }}
	withBadValues(t, cfg, func(b *bubble, _ *pickyCodec) {
		b.run()
		b.wantCalls("a,b@0s")
		b.wantObjects(2)
		if _, err := b.e.Get(b.Context(), "bad1"); err == nil || !strings.Contains(err.Error(), "panic: boom") {
			b.Errorf("Get returned %v, want the panic as an error", err)
		}
	})
}

func TestABatchOfOnlyBadValuesCallsNoHandler(t *testing.T) {
	withBadValues(t, config{OnExpireBatch: succeedBatch}, func(b *bubble, _ *pickyCodec) {
		b.run()
		b.pass(time.Hour)
		b.wantCalls("a,b@0s")
		b.wantObjects(2)
	})
}
