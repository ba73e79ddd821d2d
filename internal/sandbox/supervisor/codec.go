package supervisor

import (
	"encoding/binary"
	"errors"
	"reflect"
)

// Both ends of a line are the same binary, so a message is just its exported
// fields in order. JSON would mangle the paths and arguments that are not UTF-8,
// and gob takes longer to start than a command does.

func encode(b []byte, sp reflect.Value) []byte {
	switch sp.Kind() {
	case reflect.Bool:
		if sp.Bool() {
			return append(b, 1)
		}
		return append(b, 0)
	case reflect.String:
		return append(binary.AppendUvarint(b, uint64(sp.Len())), sp.String()...)
	case reflect.Pointer:
		if sp.IsNil() {
			return append(b, 0)
		}
		return encode(append(b, 1), sp.Elem())
	case reflect.Slice, reflect.Array:
		b = binary.AppendUvarint(b, uint64(sp.Len()))
		for i := range sp.Len() {
			b = encode(b, sp.Index(i))
		}
		return b
	case reflect.Struct:
		for i := range sp.NumField() {
			if field := sp.Field(i); field.CanInterface() {
				b = encode(b, field)
			}
		}
		return b
	case reflect.Int:
		return binary.AppendUvarint(b, uint64(sp.Int()))
	}
	return binary.AppendUvarint(b, sp.Uint())
}

var errMalformed = errors.New("malformed message")

// decode fills sp from b and returns what is left.
func decode(b []byte, sp reflect.Value) (rest []byte, err error) {
	if sp.Kind() == reflect.Struct {
		for i := 0; i < sp.NumField() && err == nil; i++ {
			if field := sp.Field(i); field.CanSet() {
				b, err = decode(b, field)
			}
		}
		return b, err
	}
	n, size := binary.Uvarint(b)
	if size <= 0 {
		return nil, errMalformed
	}
	b = b[size:]
	switch kind := sp.Kind(); {
	case kind == reflect.Bool:
		sp.SetBool(n != 0)
	case kind == reflect.Int:
		sp.SetInt(int64(n))
	case sp.CanUint():
		sp.SetUint(n)
	case n == 0:
	case n > uint64(len(b)), kind == reflect.Array && n != uint64(sp.Len()):
		return nil, errMalformed
	case kind == reflect.String:
		sp.SetString(string(b[:n]))
		b = b[n:]
	case kind == reflect.Pointer:
		sp.Set(reflect.New(sp.Type().Elem()))
		return decode(b, sp.Elem())
	default:
		if kind == reflect.Slice {
			sp.Set(reflect.MakeSlice(sp.Type(), int(n), int(n)))
		}
		for i := 0; i < sp.Len() && err == nil; i++ {
			b, err = decode(b, sp.Index(i))
		}
	}
	return b, err
}
