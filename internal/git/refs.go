package git

import (
	"errors"
	"io/fs"
	"strings"
)

// Refs maps the name of each ref to what it holds: an object's id, or "ref: " and a name. In a reftable an
// annotated tag's id is followed by a space and its commit's, and each entry of the stash has a name that starts with StashEntry.
type Refs map[string]string

// The files of a git directory that list refs, beside the loose ones under refs/.
const (
	PackedRefs = "packed-refs"
	TableList  = "reftable/tables.list"
)

// HoldsRefs reports whether a path, relative to a git directory, is one of those in which git stores refs.
func HoldsRefs(rel string) bool {
	top, _, _ := strings.Cut(rel, "/")
	return rel == PackedRefs || top == "refs" || top == "reftable"
}

// ReadRefs returns the refs of one git directory, in either format. read returns a file of
// that directory, or fs.ErrNotExist. loose names the files under refs/ that are to count.
func ReadRefs(read func(rel string) ([]byte, error), loose []string) (Refs, error) {
	if list, err := read(TableList); err == nil {
		s, err := readStack(list, read)
		return s.refs, err
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	packed, err := read(PackedRefs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	refs := Refs{}
	for line := range strings.Lines(string(packed)) {
		if id, name, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " "); ok && IsHex(id) && isRefName(name) {
			refs[name] = id
		}
	}
	for _, name := range loose {
		if !isRefName(name) {
			continue
		}
		if content, err := read(name); err == nil {
			refs[name] = strings.TrimSpace(string(content))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return refs, nil
}

// isRefName is as strict as it must be for the name to be a path under refs/ that is no lock.
func isRefName(name string) bool {
	return strings.HasPrefix(name, "refs/") && fs.ValidPath(name) && !strings.HasSuffix(name, ".lock")
}

// EditRefs returns the files to write so that the refs in set hold what it says, and no other ref changes.
// An empty value deletes the ref, and a nil content the file. read is as for ReadRefs.
func EditRefs(read func(rel string) ([]byte, error), set Refs) (map[string][]byte, error) {
	if list, err := read(TableList); err == nil {
		s, err := readStack(list, read)
		if err != nil {
			return nil, err
		}
		name, table, err := s.nextTable(set)
		return map[string][]byte{"reftable/" + name: table, TableList: []byte(strings.Join(append(s.names, name), "\n") + "\n")}, err
	}
	packed, err := read(PackedRefs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files := map[string][]byte{}
	for name, value := range set {
		if !isRefName(name) {
			return nil, errors.New(name + " is not the name of a ref")
		}
		if files[name] = nil; value != "" {
			files[name] = []byte(value + "\n")
		}
	}
	rest, dropping := []byte{}, false
	for line := range strings.Lines(string(packed)) {
		if !strings.HasPrefix(line, "^") { // a tag's commit goes with the tag
			_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			value, listed := set[name]
			dropping = listed && value == ""
		}
		if !dropping {
			rest = append(rest, line...)
		}
	}
	if len(rest) != len(packed) {
		files[PackedRefs] = rest
	}
	return files, nil
}
