package files

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxStates bounds a dfa's table to 1 MiB.
const maxStates = 1024

// What a table entry holds when it is not the row of the next state.
const (
	unbuilt = -1 - iota
	matched
	// undecided leaves the line to package regexp.
	undecided
)

// A dfa finds matching lines of ASCII at one table look-up a byte, some twenty
// times faster than package regexp, which has no such engine. States are built
// as the text reaches them. It is not safe for concurrent use.
type dfa struct {
	prog   *syntax.Prog
	table  []int32 // 256 entries a state; row 0 is the start of a line
	states []dfaState
	rows   map[string]int32
	seen   []bool
}

type dfaState struct {
	// threads are the instructions that wait for the next character.
	threads []uint32
	// before stands for the previous character: -1, a word character or a space.
	before rune
}

func newDFA(prog *syntax.Prog) *dfa {
	d := &dfa{prog: prog, rows: map[string]int32{}, seen: make([]bool, len(prog.Inst))}
	d.row(dfaState{before: -1})
	return d
}

// scan runs over b, which starts a line, up to the first line that matches or
// that it cannot decide, and returns an offset in that line or at its end. When
// no line does, it returns -1.
func (d *dfa) scan(b []byte) (at int, sure bool) {
	row := int32(0)
	for i := 0; i < len(b); i++ {
		table := d.table
		for ; i < len(b); i++ {
			next := table[int(row)+int(b[i])]
			if next < 0 {
				break
			}
			row = next
		}
		if i == len(b) {
			break
		}
		// A CR is never in the table, because what it means depends on the next byte.
		if b[i] == '\r' && (i+1 == len(b) || b[i+1] == '\n') {
			continue
		}
		if row = d.next(row, b[i]); row < 0 {
			return i, row == matched
		}
	}
	if len(b) > 0 && b[len(b)-1] != '\n' && d.next(row, '\n') == matched {
		return len(b) - 1, true
	}
	return -1, false
}

func (d *dfa) next(row int32, c byte) int32 {
	next := d.table[int(row)+int(c)]
	if next == unbuilt {
		next = d.build(d.states[row>>8], c)
		d.table[int(row)+int(c)] = next
	}
	return next
}

func (d *dfa) build(from dfaState, c byte) int32 {
	if c >= utf8.RuneSelf || c == '\r' {
		return undecided
	}
	r := rune(c)
	if c == '\n' {
		r = -1
	}
	around := syntax.EmptyOpContext(from.before, r)
	clear(d.seen)
	to := dfaState{before: ' '}
	if syntax.IsWordChar(r) {
		to.before = 'a'
	}
	for stack := append(slices.Clone(from.threads), uint32(d.prog.Start)); len(stack) > 0; {
		pc := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if d.seen[pc] {
			continue
		}
		d.seen[pc] = true
		switch inst := &d.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^around == 0 {
				stack = append(stack, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(r) {
				to.threads = append(to.threads, inst.Out)
			}
		}
	}
	if c == '\n' {
		return 0
	}
	slices.Sort(to.threads)
	to.threads = slices.Compact(to.threads)
	return d.row(to)
}

func (d *dfa) row(s dfaState) int32 {
	key := []byte{byte(s.before)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	if row, ok := d.rows[string(key)]; ok {
		return row
	}
	if len(d.states) == maxStates {
		return undecided
	}
	row := int32(len(d.table))
	d.rows[string(key)] = row
	d.states = append(d.states, s)
	for range 256 {
		d.table = append(d.table, unbuilt)
	}
	return row
}
