package judge

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

const (
	defaultBackoff = 250 * time.Millisecond
	// optionRefused is the reason for asking again without a part of the request,
	// such as structured output, that the server said it does not take. No model
	// has seen the command then, so this does not use up the recovery.
	optionRefused = "option_refused"
	maxAttempts   = 6
)

// A question is one command on its way to a model.
type question struct {
	id    string
	model llm.Model
	ep    llm.Endpoint
	req   *llm.Request
}

// A retry is the ground for another attempt. The zero value is none.
type retry struct {
	reason  string
	backoff time.Duration
	// outage: the server is down or busy, and does not say for how long.
	outage bool
}

// consult asks, and recovers at most once. It never asks again after a reply
// has arrived: a second opinion would be a second chance for the command.
func (j *Judge) consult(ctx context.Context, q *question) Ruling {
	timeout := time.Duration(min(j.opts.Settings.TimeoutSecs, 1<<30)) * j.second
	budget := time.Duration(min(j.opts.Settings.RetryBudgetSecs, 1<<30)) * j.second
	end := time.Now().Add(timeout + budget)
	mayRecover := budget > 0
	var next retry
	for ordinal := 1; ; ordinal++ {
		var r Ruling
		r, next = j.attempt(ctx, q, ordinal, next, min(timeout, time.Until(end)))
		r.attempts = ordinal
		if next.outage { // The one recovery comes as late as leaves it a whole timeout.
			next.backoff = max(next.backoff, time.Until(end)-timeout)
		}
		recovery := next.reason != optionRefused
		if next.reason == "" || recovery && !mayRecover || ordinal == maxAttempts || next.backoff >= time.Until(end) {
			return r
		}
		mayRecover = mayRecover && !recovery
		select {
		case <-time.After(next.backoff):
		case <-ctx.Done():
			r = interrupted()
			r.attempts = ordinal
			return r
		}
	}
}

func interrupted() Ruling { return failed(Interrupted, "the turn was interrupted") }

// attempt makes one call to the provider, and records it.
func (j *Judge) attempt(ctx context.Context, q *question, ordinal int, why retry, deadline time.Duration) (Ruling, retry) {
	timed, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	p := newProbe()
	reply, err := q.model.Stream(p.watch(timed), q.req, p.observer())

	var r Ruling
	var next retry
	switch {
	case err == nil:
		r = readReply(reply)
		r.Usage = reply.Usage
	case ctx.Err() != nil:
		r = interrupted()
	case timed.Err() != nil:
		r = failed(Timeout, "%s did not answer within %d s; raise timeout_secs under [tools.bash.judge], or give the judge a faster model",
			q.ep.Model, j.opts.Settings.TimeoutSecs)
		next.reason = Timeout
	default:
		r, next = readFailure(err)
	}

	record := p.record(q, reply, err)
	record.Ordinal, record.RetryReason, record.Class = ordinal, why.reason, r.Class
	record.BackoffMS, record.DeadlineMS = why.backoff.Milliseconds(), deadline.Milliseconds()
	record.Termination = cmp.Or(record.Termination, r.Class)
	j.log.write(record)
	if j.opts.Inspect != nil {
		j.opts.Inspect(j.exchange(q, p, reply, err))
	}
	return r, next
}

func readReply(reply *llm.Reply) Ruling {
	const advice = "try again, or give the judge another model under [tools.bash.judge]"
	switch {
	case reply.Stop == llm.StopRefusal:
		return failed(Refusal, "the judge's model refused to answer; rewrite the command, or give the judge another model under [tools.bash.judge]")
	case reply.Warning != "" && reply.Usage.InputTokens >= wire.LeastWindow:
		return failed(TooLarge, "the judge did not read all of the command: %s", reply.Warning)
	case reply.Stop == llm.StopLength:
		return failed(MalformedVerdict, "the judge's reply hit its output limit; %s", advice)
	case reply.Stop == llm.StopUnknown:
		return failed(MalformedVerdict, "the judge's reply ended with %s; %s", reply.Reason, advice)
	case len(reply.Message.Calls) > 0:
		return failed(MalformedVerdict, "the judge's reply is a tool call; %s", advice)
	}
	r, err := parseVerdict(reply.Message.Text)
	if err != nil {
		return failed(MalformedVerdict, "the judge's reply %v; %s", err, advice)
	}
	return r
}

func readFailure(err error) (Ruling, retry) {
	r := failed(Transport, "%v", err)
	e, ok := errors.AsType[*llm.Error](err)
	switch {
	case !ok:
	case errors.Is(e, wire.ErrOptionRefused):
		return r, retry{reason: optionRefused}
	case e.Retryable:
		return r, retry{string(e.Kind), cmp.Or(e.RetryAfter, defaultBackoff), e.RetryAfter == 0 && (e.Status >= 400 || e.Kind == llm.KindRateLimit)}
	case e.Kind == llm.KindAuth:
		r.Class = Auth
	case e.Kind == llm.KindOverflow:
		r.Class = TooLarge
	case e.Kind == llm.KindRequest:
		r.rejected = e.Status != http.StatusNotFound
	}
	return r, retry{}
}

func (j *Judge) exchange(q *question, p *probe, reply *llm.Reply, err error) Exchange {
	clean := func(text string) string { return wire.Scrub(j.redact(text), q.ep) }
	x := Exchange{
		System: clean(q.req.System), User: clean(q.req.Messages[0].Text),
		Address: clean(p.address), Request: clean(string(p.body)), Status: p.status,
	}
	if err != nil {
		x.Error = clean(err.Error())
	} else {
		x.Reply = clean(reply.Message.Text)
	}
	return x
}
