package slash

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"belay/internal/session"
	"belay/internal/text"
)

// jobLines is how much of a job's output /jobs shows.
const jobLines = 40

func jobs(_ context.Context, s *session.Session, args string) (Reply, error) {
	switch words := strings.Fields(args); {
	case len(words) == 0:
		return listJobs(s), nil
	case len(words) == 2 && (words[0] == "stop" || words[0] == "kill"):
		if err := s.StopJob(words[1]); err != nil {
			return Reply{}, err
		}
		return Reply{Text: "Stopped job " + words[1] + ".", Format: Note}, nil
	case len(words) == 1 && words[0] != "stop" || len(words) == 2 && words[0] == "read":
		output, err := s.JobOutput(words[len(words)-1])
		if err != nil {
			return Reply{}, err
		}
		lines := strings.Split(strings.TrimRight(s.Redact(output), "\n"), "\n")
		return Reply{Text: cmp.Or(strings.Join(lines[max(len(lines)-jobLines, 0):], "\n"), "It has printed nothing.")}, nil
	}
	return Reply{}, errors.New("/jobs ID shows a job's output, and /jobs stop ID ends it")
}

func listJobs(s *session.Session) Reply {
	reply := Reply{Text: "There are no background jobs.", Format: Note}
	for _, job := range s.Jobs() {
		state, how := "ended  ", job.Ending
		if job.Running {
			state, how = "running", time.Since(job.Began).Round(time.Second).String()
		}
		reply.Table = append(reply.Table, Row{job.ID, strings.TrimSuffix(state+"  "+text.Shorten(text.FirstLine(s.Redact(job.Command)), 200)+" · "+how, " · ")})
		reply.Text = "/jobs ID shows a job's output, and /jobs stop ID ends it."
	}
	return reply
}

func background(_ context.Context, s *session.Session, _ string) (Reply, error) {
	if !s.Background() {
		return Reply{}, errors.New("the model is running no command that can go to the background")
	}
	return Reply{}, nil
}
