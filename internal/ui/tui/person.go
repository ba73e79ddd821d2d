package tui

import (
	"context"
	"slices"
	"strings"

	"belay/internal/session"
	"belay/internal/ui/tui/markdown"
	"belay/internal/ui/tui/paint"
)

// A person puts the gate's questions on the screen. It implements session.Person.
type person struct{ m *model }

// await has the interface call show, and waits for the answer or for ctx.
func await[T any](ctx context.Context, m *model, show func(answer func(T))) (T, error) {
	answers := make(chan T, 1)
	m.mail.post(func() { show(func(v T) { answers <- v }) })
	select {
	case v := <-answers:
		return v, nil
	case <-ctx.Done():
		m.mail.post(func() { m.form = nil })
		var none T
		return none, ctx.Err()
	}
}

func (p person) Approve(ctx context.Context, req session.Approval) (session.Answer, error) {
	return await(ctx, p.m, func(answer func(session.Answer)) { p.m.approval(req, answer) })
}

func (p person) Ask(ctx context.Context, question string, options []string) (string, error) {
	return await(ctx, p.m, func(answer func(string)) { p.m.question(question, options, answer) })
}

func (m *model) stopTurn() {
	if m.work != nil {
		m.interrupt()
	}
}

func (m *model) approval(req session.Approval, answer func(session.Answer)) {
	decide := func(a session.Answer, words string) {
		m.out.more(paint.Hang("  "+paint.Grey.On("You:")+"  ", "        ", paint.Plain.Lines(words, m.width-8))...)
		answer(a)
	}
	refuse := func(note string) { decide(session.Answer{Note: note}, strings.TrimSuffix("no — "+note, " — ")) }
	question, yes, no := "Allow this?", "yes, once", "no"
	if req.Tool == "ExitPlan" {
		question, yes, no = "Leave plan mode and build this?", "yes, build it", "no, keep planning"
	}
	if req.Blocked {
		question, yes = "The judge blocked this. Run it anyway?", "run anyway"
	} else if req.Grant {
		yes = "yes, for one command"
	}
	f := &form{question: question, cancel: m.stopTurn}
	f.choices = []choice{{key: "y", label: yes, pick: func() { decide(session.Answer{Allow: true}, yes) }}}
	always := "always, for this exact call"
	if req.Grant {
		const whole = "for this session"
		always = "always, in this checkout"
		f.choices = append(f.choices, choice{key: "s", label: whole, pick: func() { decide(session.Answer{Allow: true, Session: true}, whole) }})
	}
	if req.CanAlways {
		f.choices = append(f.choices, choice{key: "a", label: always, pick: func() { decide(session.Answer{Allow: true, Always: true}, always) }})
	}
	f.choices = append(f.choices, choice{key: "n", label: no, pick: func() {
		m.ask(&form{style: byText, question: "No. Anything to tell the model?", placeholder: "Optional; enter sends",
			write: refuse, cancel: func() { refuse("") }})
	}})
	m.feed.approved = req.Detail
	m.interruptWith(m.request(req), f)
}

// request lays out all of what is to be approved, with nothing cut.
func (s *screen) request(req session.Approval) []string {
	sign := paint.Bold.And(paint.Amber).On("◆")
	if req.Tool == "ExitPlan" {
		return slices.Concat([]string{sign + paint.Bold.On(" The plan"), ""}, markdown.Render(req.Detail, s.width), []string{""})
	}
	heading := sign + " " + paint.Bold.Line(req.Tool+" needs your approval")
	if req.Elevated {
		heading += paint.Amber.On(" · elevated")
	}
	lines := append([]string{heading}, s.quoted(req.Summary, paint.Bold)...)
	if d := paint.NewDiff(req.Detail, s.width, true); d.Files > 0 && slices.Contains([]string{"Write", "Edit", "Patch"}, req.Tool) {
		lines = append(lines, d.Lines...)
	} else {
		lines = append(lines, s.quoted(indentJSON(req.Detail), paint.Plain)...)
	}
	fact := func(label, text string) {
		if text != "" {
			lines = append(lines, paint.Hang("  "+paint.Pad(paint.Grey.On(label), 6), "        ", paint.Plain.Lines(text, s.width-8))...)
		}
	}
	fact("Why:", req.Why)
	fact("To:", strings.Join(req.Pushes, "\n"))
	if len(req.Writes) > 0 {
		fact("Path:", "A yes lets this one command write "+strings.Join(req.Writes, ", ")+".")
	}
	fact("Undo:", strings.TrimPrefix(req.Undo, "Undo "))
	if len(req.Lend) > 0 {
		fact("Keys:", "A yes lends this one command your credentials for "+strings.Join(req.Lend, ", ")+".")
	}
	return lines
}

func (m *model) question(question string, options []string, answer func(string)) {
	reply := func(text string) {
		m.echo(text)
		answer(text)
	}
	f := &form{style: byNumber, question: "Your answer", placeholder: "Choose one, or type another", write: reply, cancel: m.stopTurn}
	body := paint.Hang(paint.Bold.And(paint.Amber).On("◆")+" ", "  ", markdown.Render(question, m.width-2))
	for _, option := range options {
		f.choices = append(f.choices, choice{label: option, pick: func() { reply(option) }})
		if paint.Width(option)+5 > m.width { // the list would cut it
			body = append(body, m.marked("•", paint.Plain, option)...)
		}
	}
	if len(options) == 0 {
		f.style, f.placeholder = byText, ""
	}
	m.interruptWith(body, f)
}
