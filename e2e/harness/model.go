package harness

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"belay/internal/llm/script"
)

// load replaces the server's script, once the old one has been accounted for.
func load(s *script.Server, text string) error {
	if err := finish(s); err != nil {
		return err
	}
	var p parser
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := p.line(line); err != nil {
			return fmt.Errorf("the model's script, line %d: %w", i+1, err)
		}
	}
	if n := len(p.steps); p.next.Check != nil || n > 0 && len(p.steps[n-1].Calls) > 0 {
		p.next.Text = "Done."
		p.steps = append(p.steps, p.next)
	}
	s.Play(p.steps...)
	if len(p.rulings) > 0 {
		s.SetJudge(p.judge)
	}
	return nil
}

// finish reports where the script was not followed.
func finish(s *script.Server) error {
	rest := s.Drop()
	if err := s.Err(); err != nil {
		return err
	}
	for _, step := range rest {
		if step.Check != nil || step.Expect != "" || step.Reject != "" {
			return fmt.Errorf("scripted model: an expectation was never reached (%d steps were left)", len(rest))
		}
	}
	return nil
}

func allText(requests []script.Request) string {
	var all strings.Builder
	for _, r := range requests {
		all.WriteString(r.Text() + "\n")
	}
	return all.String()
}

type parser struct {
	steps   []script.Step
	next    script.Step // what has been said so far about the next reply
	rulings []ruling
}

type ruling struct {
	on   string
	step script.Step
}

func (p *parser) judge(req script.Request) script.Step {
	for _, r := range p.rulings {
		if strings.Contains(req.Input, r.on) {
			return r.step
		}
	}
	return script.Verdict("allow", "safe", "")
}

// word splits off the first word, and unquotes the rest if it is a Go string.
func word(line string) (first, rest string) {
	first, rest, _ = strings.Cut(line, " ")
	rest = strings.TrimSpace(rest)
	if text, err := strconv.Unquote(rest); err == nil && rest[0] == '"' {
		rest = text
	}
	return first, rest
}

func (p *parser) line(line string) (err error) {
	switch verb, rest := word(line); verb {
	case "expect", "reject", "match":
		return p.expect(verb, rest)
	case "think":
		p.next.Reasoning = rest
	case "delay":
		p.next.Delay, err = time.ParseDuration(rest)
	case "cut":
		p.next.Cut = true
	case "header":
		if p.next.Header == nil {
			p.next.Header = map[string]string{}
		}
		name, value := word(rest)
		p.next.Header[name] = value
	case "judge":
		return p.rule(rest)
	case "and":
		if len(p.steps) == 0 {
			return errors.New(`"and" follows no reply`)
		}
		return fill(&p.steps[len(p.steps)-1], rest)
	default:
		err = fill(&p.next, line)
		p.steps, p.next = append(p.steps, p.next), script.Step{}
	}
	return err
}

func (p *parser) expect(verb, text string) error {
	if text == "" {
		return fmt.Errorf("%s needs a text", verb)
	}
	pattern := text
	if verb != "match" {
		pattern = regexp.QuoteMeta(text)
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	earlier := p.next.Check
	p.next.Check = func(req script.Request) error {
		if re.MatchString(req.Input) == (verb == "reject") {
			return fmt.Errorf("failed: %s %s", verb, text)
		}
		if earlier != nil {
			return earlier(req)
		}
		return nil
	}
	return nil
}

func (p *parser) rule(line string) (err error) {
	on, reply, ok := strings.Cut(line, "=>")
	if !ok {
		return errors.New("want: judge TEXT => REPLY")
	}
	r := ruling{on: strings.TrimSpace(on)}
	reply = strings.TrimSpace(reply)
	switch verdict, rest := word(reply); verdict {
	case "allow", "warn", "block":
		code, message := word(rest)
		r.step = script.Verdict(verdict, code, message)
	default:
		err = fill(&r.step, reply)
	}
	p.rulings = append(p.rulings, r)
	return err
}

func fill(step *script.Step, line string) (err error) {
	switch verb, rest := word(line); verb {
	case "say":
		step.Text += rest
	case "bash":
		step.Calls = append(step.Calls, script.Call{Name: "Bash", Args: map[string]string{"command": rest}})
	case "call":
		name, args := word(rest)
		if args == "" {
			args = "{}"
		}
		step.Calls = append(step.Calls, script.Call{Name: name, Args: args})
	case "status":
		var code string
		code, step.Text = word(rest)
		step.Status, err = strconv.Atoi(code)
	case "raw":
		step.Raw = rest
	case "hang":
		step.Hang = true
	default:
		err = fmt.Errorf("unknown instruction %q", verb)
	}
	return err
}
