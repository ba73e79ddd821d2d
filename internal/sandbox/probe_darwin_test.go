package sandbox

func systemProbe(string, []string) error { return errNoSuchProbe }
