package supervisor

import (
	"encoding/binary"
	"errors"
	"reflect"
)

// Both ends of a line are the same binary, so a message is just its exported
// fields in order. JSON would mangle the paths and arguments that are not UTF-8,
// and gob takes longer to start than a command does.

func encode(b []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Bool:
		if v.Bool() {
			return append(b, 1)
		}
		return append(b, 0)
	case reflect.String:
		return append(binary.AppendUvarint(b, uint64(v.Len())), v.String()...)
	case reflect.Pointer:
		if v.IsNil() {
			return append(b, 0)
		}
		return encode(append(b, 1), v.Elem())
	case reflect.Slice, reflect.Array:
		b = binary.AppendUvarint(b, uint64(v.Len()))
		for i := range v.Len() {
			b = encode(b, v.Index(i))
		}
		return b
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				b = encode(b, field)
			}
		}
		return b
	case reflect.Int:
		return binary.AppendUvarint(b, uint64(v.Int()))
	}
	return binary.AppendUvarint(b, v.Uint())
}

var errMalformed = errors.New("malformed message")

// decode fills v from b and returns what is left.
func decode(b []byte, v reflect.Value) (rest []byte, err error) {
	if v.Kind() == reflect.Struct {
		for i := 0; i < v.NumField() && err == nil; i++ {
			if field := v.Field(i); field.CanSet() {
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
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(n != 0)
	case kind == reflect.Int:
		v.SetInt(int64(n))
	case v.CanUint():
		v.SetUint(n)
	case n == 0:
	case n > uint64(len(b)), kind == reflect.Array && n != uint64(v.Len()):
		return nil, errMalformed
	case kind == reflect.String:
		v.SetString(string(b[:n]))
		b = b[n:]
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decode(b, v.Elem())
	default:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), int(n), int(n)))
		}
		for i := 0; i < v.Len() && err == nil; i++ {
			b, err = decode(b, v.Index(i))
		}
	}
	return b, err
}
