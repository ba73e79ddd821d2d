package sandbox

// Writing reports whether a command that may change files has a process left. The id 0 stands for any command.
func (s *Sandbox) Writing(id CommandID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.launches {
		if (id == 0 || id == l.id) && !l.command.ReadOnly {
			return true
		}
	}
	return false
}
