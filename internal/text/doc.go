// Package text turns bytes into text, shortens text, and makes it safe to print.
//
// One rule decodes everything: a byte order mark selects UTF-8 or UTF-16, and a
// file without one is UTF-8. No encoding is ever guessed. What becomes of bytes
// that are not UTF-8 depends on whose they are:
//
//   - In belay's own files, such as settings, they are an error: [Read], [Decode].
//   - In a file that is edited they are kept: [FromBytes], [ToBytes].
//   - In what is only shown they become U+FFFD: [Lenient], [Valid].
//
// To clip text is to keep a bounded part of it: [Head], [Shorten], [Clipper].
//
// Text is safe for a terminal when whatever could move the cursor, start an escape
// sequence, reorder text or hide in it is spelled out: [Safe], [SafeLine].
package text
