package supervisor

import (
	"reflect"
	"testing"

	"belay/internal/sandbox/rootfs"
)

func sample() request {
	var none []rootfs.Protection
	return request{
		Op: opStart, ID: 1 << 31, ProfileID: -1, Files: [3]bool{false, true, false}, Protections: &none,
		Command: &Command{Argv: []string{"a", "", "\xff"}, Terminal: true},
		Profile: &Profile{ABI: 9, Root: rootfs.Spec{Grants: []rootfs.Grant{{Path: "/a", Write: true}}}},
	}
}

func TestRoundTrip(t *testing.T) {
	encoded := encode(nil, reflect.ValueOf(sample()))
	var got request
	if rest, err := decode(encoded, reflect.ValueOf(&got).Elem()); len(rest) > 0 || err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %d bytes left, %v", got, len(rest), err)
	}
	for n := range encoded {
		if _, err := decode(encoded[:n], reflect.ValueOf(new(request)).Elem()); err == nil {
			t.Errorf("the first %d bytes decode", n)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(nil, reflect.ValueOf(sample())))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second request
		if _, err := decode(data, reflect.ValueOf(&first).Elem()); err != nil {
			return
		}
		if _, err := decode(encode(nil, reflect.ValueOf(first)), reflect.ValueOf(&second).Elem()); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
