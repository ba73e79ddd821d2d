package session

import "belay/internal/tools/bash"

// JobInfo describes a background command.
type JobInfo = bash.JobInfo

// Jobs lists the background commands.
func (s *Session) Jobs() []JobInfo { return s.toolkit.shell.Jobs() }

// JobOutput returns the end of a job's output. The model can still read it.
func (s *Session) JobOutput(id string) (string, error) { return s.toolkit.shell.Output(id) }

// StopJob ends a job and all that it started. The model is told with its next result.
func (s *Session) StopJob(id string) error { return s.toolkit.shell.Stop(id) }

// Background turns the model's running command into a job, and reports whether there was one.
func (s *Session) Background() bool { return s.toolkit.shell.Background() }
