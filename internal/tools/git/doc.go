// Package git provides the Git tool, which reads a repository and shows nothing of a
// withheld file, past or present. A file is withheld if it is a secret, or if a rule
// keeps the model from reading it.
//
// The model's arguments never reach git as given. They are parsed into a request: options
// from a fixed list, and operands, each a commit, a path or REV:PATH. A patch is split into
// sections, one for each file, and those of withheld files are replaced by a note.
package git
