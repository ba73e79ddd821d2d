package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"belay/internal/tool"
)

const (
	// maxNotes bounds what one result says about the network.
	maxNotes = 5
	// maxRefused is how many hosts a command may be refused before it gets no more questions.
	maxRefused = 20
	// Unknown is the id of each command where connections do not say whose they are.
	// They then share one record, which has their credentials and nobody to ask.
	Unknown = 0
	// AnyHost in [Asker.Hosts] stands for every host but this machine and link-local addresses.
	AnyHost = "*"
)

// An Asker is a command or a tool call, with what it may do beyond the session's rules.
type Asker struct {
	// Hosts, written as in [Rules], are allowed to it alone under Guarded.
	Hosts []string
	// Credentials are put into its requests.
	Credentials []Credential
	// Ask puts a question to a person, and returns nil for a yes. The yes holds for
	// this asker; for a longer one, Ask also adds the host to the session's rules.
	// Without Ask the answer is no.
	Ask func(context.Context, Question) error
	// Refused, if set, is told once of each host that was refused.
	Refused func(error)
}

// A Question is a request that needs a person. It is held until they answer.
type Question = tool.HostQuestion

// A Refusal is a request that did not leave. Its text says how to allow it.
type Refusal struct {
	Question
	// Answer is what the person said, if one was asked.
	Answer string
}

func (r *Refusal) Error() string {
	if r.Answer != "" {
		return fmt.Sprintf("%s was not sent. %s", r.What, r.Answer)
	}
	return fmt.Sprintf("%s was refused: %s. The user can allow it with `belay allow --host %s`, or in allow_hosts under [sandbox]", r.What, r.Why, r.Host)
}

// A Command is the proxy's record of one asker.
type Command struct {
	proxy *Proxy
	asker Asker
	// alive ends with the command, and takes its question back.
	alive context.Context
	// End says that the command has no process left. What it sent is still delivered.
	End func()

	mu      sync.Mutex
	granted []string         // the hosts that a person allowed to it
	refused map[string]error // by host
	told    []string         // the hosts that Refused has been told of
	notes   []error
	// held is how long it has waited for a person, but for the open question, put at asked.
	held  time.Duration
	asked time.Time
	open  map[chan struct{}]bool // a channel for each connection that is not yet decided
}

// Begin announces a command, before its first connection.
func (p *Proxy) Begin(id uint32, a Asker) *Command {
	if id == Unknown {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.commands[id] == nil {
			p.commands[id] = p.newCommand(Asker{Credentials: a.Credentials})
			p.commands[id].End = func() {}
		}
		return p.commands[id]
	}
	c := p.newCommand(a)
	cancel := c.End
	c.End = func() {
		cancel()
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.commands[id] == c {
			delete(p.commands, id)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.commands[id] = c
	return c
}

func (p *Proxy) newCommand(a Asker) *Command {
	alive, cancel := context.WithCancel(context.Background())
	return &Command{proxy: p, asker: a, alive: alive, End: cancel, refused: map[string]error{}, open: map[chan struct{}]bool{}}
}

func (p *Proxy) command(id uint32) *Command {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.commands[id]; c != nil {
		return c
	}
	return p.stray
}

// ask holds a request until a person has answered q. It asks nothing if, by the
// time that its turn has come, settled says that there is no need. yes is called
// before the next question's turn.
func (c *Command) ask(ctx context.Context, q Question, settled func() bool, yes func()) error {
	if c.asker.Ask == nil {
		return c.note(&Refusal{Question: q})
	}
	select {
	case c.proxy.asking <- struct{}{}:
		defer func() { <-c.proxy.asking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if settled() {
		return nil
	}
	c.mu.Lock()
	earlier, mayAsk := c.refused[q.Host], len(c.refused) < maxRefused
	c.mu.Unlock()
	if earlier != nil {
		return c.note(earlier)
	}
	refusal := &Refusal{Question: q}
	if !mayAsk {
		return c.note(refusal)
	}
	err := c.hold(q)
	if err == nil {
		yes()
		return nil
	}
	if c.alive.Err() == nil {
		refusal.Answer = err.Error()
	}
	c.mu.Lock()
	c.refused[q.Host] = refusal
	c.mu.Unlock()
	return c.note(refusal)
}

// hold puts q to the person. The question outlasts its request, so that a client that
// gives up and tries again finds it answered.
func (c *Command) hold(q Question) error {
	c.mu.Lock()
	c.asked = time.Now()
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.held, c.asked = c.held+time.Since(c.asked), time.Time{}
	}()
	return c.asker.Ask(c.alive, q)
}

// Held returns how long the command has waited for a person so far.
func (c *Command) Held() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asked.IsZero() {
		return c.held
	}
	return c.held + time.Since(c.asked)
}

// note keeps err for the command's result, since most clients hide a proxy's
// words, and returns it.
func (c *Command) note(err error) error {
	if r, ok := errors.AsType[*Refusal](err); ok && c.asker.Refused != nil && c.firstRefusal(r.Host) {
		c.asker.Refused(r)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.notes) < maxNotes && !slices.ContainsFunc(c.notes, func(old error) bool { return sameNote(old, err) }) {
		c.notes = append(c.notes, err)
	}
	return err
}

func (c *Command) firstRefusal(host string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.told) >= maxRefused || slices.Contains(c.told, host) {
		return false
	}
	c.told = append(c.told, host)
	return true
}

func sameNote(a, b error) bool {
	first, ok1 := errors.AsType[*Refusal](a)
	second, ok2 := errors.AsType[*Refusal](b)
	return ok1 && ok2 && first.Host == second.Host || a.Error() == b.Error()
}

// undecided counts a connection as one that may yet be refused, until the result is called.
func (c *Command) undecided() (decided func()) {
	done := make(chan struct{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[done] = true
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.open, done)
		close(done)
	})
}

// Notes takes what was refused or went wrong since the last call. A command can
// send and exit before the proxy has looked, so Notes waits a moment for that.
func (c *Command) Notes() []error {
	limit := time.NewTimer(300 * time.Millisecond)
	defer limit.Stop()
	c.mu.Lock()
	open := slices.Collect(maps.Keys(c.open))
	c.mu.Unlock()
wait:
	for _, done := range open {
		select {
		case <-done:
		case <-limit.C:
			break wait
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	notes := c.notes
	c.notes = nil
	return notes
}
