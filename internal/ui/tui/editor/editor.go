// Package editor is a multi-line text field with readline's keys, and the
// history of what was sent from it. It keeps text exactly as it was typed or
// pasted, tabs included, and makes it safe only to show it.
package editor

import (
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// An Editor is a text and a cursor. The zero value is empty and ready for use.
type Editor struct {
	before, after string // the text on each side of the cursor
	killed        string
}

// Text returns the whole text.
func (e *Editor) Text() string { return e.before + e.after }

// Before returns the text before the cursor.
func (e *Editor) Before() string { return e.before }

// Empty reports whether there is no text.
func (e *Editor) Empty() bool { return e.before == "" && e.after == "" }

// Set replaces the text, and puts the cursor at its end.
func (e *Editor) Set(text string) { e.before, e.after = text, "" }

// Insert adds text before the cursor.
func (e *Editor) Insert(text string) { e.before += text }

// Replace swaps the n bytes before the cursor for text.
func (e *Editor) Replace(n int, text string) { e.before = e.before[:len(e.before)-n] + text }

// Key applies a key that types, moves or deletes, and reports whether it was one.
func (e *Editor) Key(key tea.KeyPressMsg) bool {
	switch key.String() {
	case "left", "ctrl+b":
		e.move(-e.charBack())
	case "right", "ctrl+f":
		e.move(e.charAhead())
	case "alt+left", "ctrl+left", "alt+b":
		e.move(-e.wordBack(isWord))
	case "alt+right", "ctrl+right", "alt+f":
		e.move(e.wordAhead())
	case "home", "ctrl+a":
		e.move(-e.lineBack())
	case "end", "ctrl+e":
		e.move(e.lineAhead())
	case "backspace", "shift+backspace", "ctrl+h":
		e.Replace(e.charBack(), "")
	case "delete", "ctrl+d":
		e.after = e.after[e.charAhead():]
	case "ctrl+w":
		e.kill(e.wordBack(func(r rune) bool { return !unicode.IsSpace(r) }), 0)
	case "alt+backspace", "ctrl+backspace":
		e.kill(e.wordBack(isWord), 0)
	case "alt+d":
		e.kill(0, e.wordAhead())
	case "ctrl+u":
		e.kill(max(e.lineBack(), e.charBack()), 0)
	case "ctrl+k":
		e.kill(0, max(e.lineAhead(), e.charAhead()))
	case "ctrl+y":
		e.Insert(e.killed)
	default:
		e.Insert(key.Text)
		return key.Text != ""
	}
	return true
}

func (e *Editor) move(n int) {
	text, at := e.Text(), len(e.before)+n
	e.before, e.after = text[:at], text[at:]
}

func (e *Editor) kill(back, ahead int) {
	if back+ahead > 0 {
		e.killed = e.before[len(e.before)-back:] + e.after[:ahead]
		e.before, e.after = e.before[:len(e.before)-back], e.after[ahead:]
	}
}

func cluster(s string) string {
	c, _ := ansi.FirstGraphemeCluster(s, ansi.GraphemeWidth)
	return c
}

// The methods below give distances from the cursor, in bytes.

func (e *Editor) charAhead() int { return len(cluster(e.after)) }

func (e *Editor) charBack() int {
	line := e.before[len(e.before)-e.lineBack():]
	size := min(len(e.before), 1)
	for ; line != ""; line = line[size:] {
		size = len(cluster(line))
	}
	return size
}

func (e *Editor) lineBack() int { return len(e.before) - strings.LastIndexByte(e.before, '\n') - 1 }

func (e *Editor) lineAhead() int {
	line, _, _ := strings.Cut(e.after, "\n")
	return len(line)
}

func (e *Editor) wordBack(inWord func(rune) bool) int {
	rest := strings.TrimRightFunc(e.before, func(r rune) bool { return !inWord(r) })
	return len(e.before) - len(strings.TrimRightFunc(rest, inWord))
}

func (e *Editor) wordAhead() int {
	rest := strings.TrimLeftFunc(e.after, func(r rune) bool { return !isWord(r) })
	return len(e.after) - len(strings.TrimLeftFunc(rest, isWord))
}

func isWord(r rune) bool {
	return r != utf8.RuneError && unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
}
