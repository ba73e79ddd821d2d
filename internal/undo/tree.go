package undo

import (
	"slices"
	"strings"
)

// A node is a path as it was last seen. The tree of nodes starts at "/"; the
// directories above a workspace are only names.
type node struct {
	base string
	state
	ctime int64
	// pass is the number of the last scan that looked at the node.
	pass uint32
	// stale is set when equal times do not prove that the content, or a directory's list of names, is the same.
	stale    bool
	children []*node // sorted by base
}

func newTree() *node { return &node{state: state{Kind: directory}} }

// describes reports whether a path's attributes prove that n is still right.
func (n *node) describes(now state, ctime int64) bool {
	return !n.stale && n.Kind == now.Kind && n.ctime == ctime && n.Mode == now.Mode &&
		n.Ino == now.Ino && n.Mtime == now.Mtime && (n.Size == now.Size || n.Scrubbed)
}

func (n *node) search(base string) (int, bool) {
	return slices.BinarySearchFunc(n.children, base, func(child *node, base string) int { return strings.Compare(child.base, base) })
}

func (n *node) child(base string) *node {
	if i, ok := n.search(base); ok {
		return n.children[i]
	}
	return nil
}

// put sets the entry base to child, or removes it if child is nil.
func (n *node) put(base string, child *node) {
	switch i, ok := n.search(base); {
	case child == nil && ok:
		n.children = slices.Delete(n.children, i, i+1)
	case child != nil && ok:
		n.children[i] = child
	case child != nil:
		n.children = slices.Insert(n.children, i, child)
	}
}

// find returns the node of an absolute path, or nil.
func (n *node) find(path string) *node {
	for base := range strings.SplitSeq(path, "/") {
		if base != "" && n != nil {
			n = n.child(base)
		}
	}
	return n
}

// ensure returns the node of an absolute path, adding directories as needed.
func (n *node) ensure(path string) *node {
	for base := range strings.SplitSeq(path, "/") {
		if base == "" {
			continue
		}
		child := n.child(base)
		if child == nil {
			child = &node{base: base, state: state{Kind: directory}}
			n.put(base, child)
		}
		n = child
	}
	return n
}

// set records that path was in state s at some time.
func (n *node) set(path string, s state) {
	if s.Kind == absent {
		if dir, base := split(path); n.find(dir) != nil {
			n.find(dir).put(base, nil)
		}
		return
	}
	n = n.ensure(path)
	if n.state, n.stale = s, true; !s.listed() {
		n.children = nil
	}
}

// each visits n and everything under it, parents first.
func (n *node) each(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.each(visit)
	}
}

// eachPath is each for the nodes that pass a test, with their paths.
func (n *node) eachPath(path string, test func(*node) bool, visit func(string, *node)) {
	if test(n) {
		visit(path, n)
	}
	for _, child := range n.children {
		if len(child.children) > 0 || test(child) {
			child.eachPath(join(path, child.base), test, visit)
		}
	}
}
