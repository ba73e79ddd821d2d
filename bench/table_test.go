//go:build linux

package main

import (
	"slices"
	"testing"
	"time"

	"belay/internal/llm/script"
)

func TestALineIsHeldToTheBestPeerAndToItsLimit(t *testing.T) {
	peers := []figure{{"slow", 200, "ms"}, {"quick", 20, "ms"}}
	for _, c := range []struct {
		line line
		want []string
	}{
		{line{others: peers, ratio: 0.5}, []string{"0.50×", "0.5×", "yes"}},
		{line{others: peers, ratio: 0.1}, []string{"0.50×", "0.1×", "no"}},
		{line{others: peers, ratio: 1, limit: 9}, []string{"0.50×", "1×, 9 ms", "no"}},
		{line{ratio: 1}, []string{"", "", ""}},
	} {
		c.line.ours = median("", []time.Duration{time.Second, 9 * time.Millisecond, 0, 11 * time.Millisecond})
		if got := c.line.cells()[3:]; !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.line, got, c.want)
		}
	}
}

func TestACallThatDidNotRunIsNoMeasurement(t *testing.T) {
	a := agent{shell: func(command string) script.Call { return script.Call{Args: command} }}
	for result, fails := range map[string]bool{"ran-1-well": false, "refused: echo ran-$((1))-well": true} {
		p := play{steps: repeat(1, 1, a.echo)}
		p.next(nil, time.Now())
		if p.next([]byte(result), time.Now()); (p.err != nil) != fails {
			t.Errorf("%q: got %v", result, p.err)
		}
	}
}

func TestPairedRatioCancelsDrift(t *testing.T) {
	if got := pairedRatio([]time.Duration{20, 200, 50}, []time.Duration{10, 100, 1000}); got != 2 {
		t.Errorf("got %v, want 2", got)
	}
}
