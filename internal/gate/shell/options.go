package shell

import (
	"slices"
	"strings"
)

// An Option is a flag such as "-f" or "--file", with its value if it has one.
type Option struct {
	Name  string
	Value Word
}

// Options splits args as GNU programs do, with options anywhere before "--".
// valued lists the options that take a value, separated by spaces.
func Options(args []Word, valued string) (options []Option, operands []Word) {
	return splitOptions(args, strings.Fields(valued), true)
}

// LeadingOptions is Options for a program whose options end at its first operand.
func LeadingOptions(args []Word, valued string) (options []Option, rest []Word) {
	return splitOptions(args, strings.Fields(valued), false)
}

// Find returns the last of options that has one of the names.
func Find(options []Option, names ...string) (Word, bool) {
	for _, o := range slices.Backward(options) {
		if slices.Contains(names, o.Name) {
			return o.Value, true
		}
	}
	return Word{}, false
}

func splitOptions(args []Word, valued []string, anywhere bool) (options []Option, operands []Word) {
	for len(args) > 0 {
		arg := args[0]
		if arg.Text == "--" {
			return options, slices.Concat(operands, args[1:])
		}
		if len(arg.Text) < 2 || arg.Text[0] != '-' {
			if !anywhere {
				return options, args
			}
			operands, args = append(operands, arg), args[1:]
			continue
		}
		args = args[1:]
		name, value, attached := strings.Cut(arg.Text, "=")
		if !strings.HasPrefix(name, "--") && !slices.Contains(valued, name) {
			// Letters may be run together, up to one that takes a value.
			letters := arg.Text[1:min(len(arg.Text), 64)]
			for len(letters) > 1 && !slices.Contains(valued, "-"+letters[:1]) {
				options, letters = append(options, Option{Name: "-" + letters[:1]}), letters[1:]
			}
			name, value = "-"+letters[:1], arg.Text[min(len(arg.Text), 64)-len(letters)+1:]
			attached = value != ""
		}
		arg.Text = value
		if !attached && len(args) > 0 && slices.Contains(valued, name) {
			arg, args = args[0], args[1:]
		}
		options = append(options, Option{name, arg})
	}
	return options, operands
}
