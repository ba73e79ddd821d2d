package rules

import (
	"path"
	"slices"
	"strings"

	"belay/internal/gate/shell"
)

// filesChanged lists the files that c plainly writes or removes.
func filesChanged(c *shell.Command) []shell.Word {
	var files []shell.Word
	switch c.Name() {
	case "tee", "rm", "unlink":
		_, files = shell.Options(c.Args[1:], "")
	case "sed":
		files = editedInPlace(c, "-e --expression -f --file", "-e", "--expression", "-f", "--file")
	case "perl":
		files = editedInPlace(c, "-e -E -I -M -m", "-e", "-E")
	case "cp":
		_, files = copied(c)
	case "mv":
		files = slices.Concat(copied(c))
	}
	return slices.Concat(c.Writes, files)
}

// editedInPlace lists the files of a stream editor that has -i. Its first operand is its
// script, unless one of the options in script gives that.
func editedInPlace(c *shell.Command, valued string, script ...string) []shell.Word {
	options, operands := shell.Options(c.Args[1:], valued)
	if _, inPlace := shell.Find(options, "-i", "--in-place"); !inPlace || len(operands) == 0 {
		return nil
	}
	if _, given := shell.Find(options, script...); given {
		return operands
	}
	return operands[1:]
}

// copied lists the sources of cp or mv, and where it may put them: the target, and their names in it.
func copied(c *shell.Command) (sources, files []shell.Word) {
	options, sources := shell.Options(c.Args[1:], "-t --target-directory -S --suffix")
	target, given := shell.Find(options, "-t", "--target-directory")
	if !given {
		if len(sources) < 2 {
			return nil, nil
		}
		target, sources = sources[len(sources)-1], sources[:len(sources)-1]
	}
	files = []shell.Word{target}
	if isDir := given || len(sources) > 1 || target.Text == "." || strings.HasSuffix(target.Text, "/"); isDir {
		for _, source := range sources {
			files = append(files, shell.Word{Text: path.Join(target.Text, path.Base(source.Text))})
		}
	}
	return sources, files
}
