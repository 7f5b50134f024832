package record

import (
	"reflect"
	"testing"

	"github.com/lapse/lapse/retention"
)

// fill gives v a value that is not zero.
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[retention.Policy]():
		v.Set(reflect.ValueOf(retention.Never()))
	case v.Kind() == reflect.Struct:
		fill(v.Field(0))
	case v.Kind() == reflect.Array:
		fill(v.Index(0))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case v.Kind() == reflect.String:
		v.SetString("x")
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.CanInt():
		v.SetInt(1)
	default:
		v.SetUint(1)
	}
}

// A store keeps nothing of ties that are plain, so a field that ArePlain forgot would be lost.
func TestAnyOtherFieldMakesTiesMoreThanPlain(t *testing.T) {
	if !PlainTies("logs", 1).ArePlain() {
		t.Fatal("PlainTies are not plain")
	}
	for _, part := range []func(*Ties) any{func(t *Ties) any { return t }, func(t *Ties) any { return t.Member }} {
		for _, f := range reflect.VisibleFields(reflect.TypeOf(part(PlainTies("", 0))).Elem()) {
			if f.Name == "Member" || f.Name == "Class" || f.Name == "Edition" {
				continue
			}
			ties := PlainTies("logs", 1)
			fill(reflect.ValueOf(part(ties)).Elem().FieldByIndex(f.Index))
			if ties.ArePlain() {
				t.Errorf("ties with another %s are plain", f.Name)
			}
		}
	}
}
