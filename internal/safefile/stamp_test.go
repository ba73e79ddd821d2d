package safefile

import (
	"testing"
	"time"
)

func TestRecentTimesAreNotTrusted(t *testing.T) {
	const second = int64(time.Second)
	for _, c := range []struct {
		ctime, now int64
		want       bool
	}{
		{second + 1, second + 1e6, true}, {second + 1, 2 * second, false},
		{second, 2 * second, true}, {second, 4 * second, false}, {9 * second, second, true},
	} {
		if Racy(c.ctime, c.now) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
