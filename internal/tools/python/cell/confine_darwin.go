package cell

import "slices"

// startConfined starts the worker under Seatbelt. Inside another Seatbelt
// sandbox that fails, and no cell runs.
func (w *worker) startConfined(in *Interpreter) error {
	w.cmd.Path = "/usr/bin/sandbox-exec"
	w.cmd.Args = slices.Concat([]string{w.cmd.Path}, in.Seatbelt(), w.cmd.Args)
	return w.startTethered()
}

func lastFilter(int) ([]byte, error) { return nil, nil }
