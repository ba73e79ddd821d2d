package agent

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"belay/internal/event"
	"belay/internal/llm"
)

//go:embed summary.md
var summaryPrompt string

// keptOutput is how much of an old tool result or argument list survives.
const keptOutput = 200

// fit calls ask, and compacts the conversation first if it is crowded, or
// afterwards if the provider says that it is too long.
func (a *Agent) fit(ctx context.Context, ask func() (*llm.Reply, error)) (*llm.Reply, error) {
	whole := a.History.Messages()
	if a.Context.crowded(a.request()) {
		if err := a.Compact(ctx, false); err != nil {
			return nil, err
		}
	}
	reply, err := ask()
	if !overflowed(err) {
		return reply, err
	}
	if err := a.Compact(ctx, true); err != nil {
		return nil, err
	}
	if reply, err = ask(); !overflowed(err) {
		return reply, err
	}
	err = fmt.Errorf("%w\nIt does not fit even after compaction: shorten the prompt, or use a model with a larger context window", err)
	return nil, errors.Join(err, a.withdraw(whole))
}

// withdraw cuts down the longest of the prompts that end messages, which could
// not be sent and would make every later request fail too. It brings back the
// rest of messages, since compaction shortened that in vain.
func (a *Agent) withdraw(messages []*llm.Message) error {
	at, longest := -1, 10*keptOutput
	for i := len(messages) - 1; i >= 0 && messages[i].Role == llm.User; i-- {
		if n := len(messages[i].Text); n > longest {
			at, longest = i, n
		}
	}
	if at < 0 {
		return nil
	}
	const note = "[belay] This message did not fit the context window, and is withdrawn. Its start and end:\n"
	messages = slices.Clone(messages)
	messages[at] = &llm.Message{Role: llm.User, Text: note + clip(messages[at].Text, 2*keptOutput)}
	a.Context.Recount(messages)
	a.emit(event.Event{Type: event.Warning, Text: "the prompt is too long for the model, and is left out of the conversation"})
	return a.History.Replace(messages)
}

func overflowed(err error) bool {
	e, ok := errors.AsType[*llm.Error](err)
	return ok && e.Kind == llm.KindOverflow
}

// Compact shortens the conversation. It drops old images first, then old tool
// output, and summarises only if that is not enough. With force it aims at half the present
// size, whatever the window is believed to be. The instructions are in the
// system prompt, and the user's requests and the task list are carried over.
func (a *Agent) Compact(ctx context.Context, force bool) error {
	req := a.request()
	before := size(req.Messages)
	// Shrink by the share that brings the estimate to half the window.
	target := before / 2
	if used := guess(req) + a.Context.excess; a.Context.Window > 0 && (!force || used > a.Context.Window) {
		target = before * a.Context.Window / 2 / max(used, 1)
	}
	old, recent := split(req.Messages)
	old = dropMedia(old)
	messages := slices.Concat(old, recent)
	if size(messages) > target || size(messages) == before {
		messages = slices.Concat(clipResults(old, keptOutput), recent)
	}
	if size(messages) > target {
		recent = clipResults(recent, max(target/4, 10*keptOutput))
		messages = slices.Concat(clipResults(old, keptOutput), recent)
	}
	if (size(messages) > target || a.Focus != "") && len(old) > 1 {
		summary, err := a.summarise(ctx, old, max(target, 4096))
		if err != nil {
			return err
		}
		messages = append([]*llm.Message{a.handOver(summary, recent, target)}, recent...)
	}
	if force && a.Context.Window > 0 && size(messages)/bytesPerToken > a.Context.Window/2 {
		messages = dropMedia(messages)
	}
	after := size(messages)
	if after < before {
		if err := a.History.Replace(messages); err != nil {
			return err
		}
	}
	a.Context.reset(a.request())
	a.emit(event.Event{
		Type: event.Context, Source: "compaction", SizeReduced: after < before,
		Text: fmt.Sprintf("compacted the conversation from about %d to %d tokens", before/bytesPerToken, min(after, before)/bytesPerToken),
	})
	return nil
}

func dropMedia(messages []*llm.Message) []*llm.Message {
	return llm.WithoutMedia(messages, func(llm.Part) string { return "it was dropped to save context" })
}

// split cuts before the model's last calls if they are still to be acted on,
// and otherwise before whatever the user has said since its last reply.
func split(messages []*llm.Message) (old, recent []*llm.Message) {
	i := len(messages)
	for i > 0 && messages[i-1].Role != llm.Assistant {
		i--
	}
	if i > 0 && len(messages[i-1].Calls) > 0 {
		i--
	}
	return messages[:i], messages[i:]
}

// clipResults shortens the tool output of each message to about limit bytes.
func clipResults(messages []*llm.Message, limit int) []*llm.Message {
	messages = slices.Clone(messages)
	for i, m := range messages {
		if m.Role != llm.Tool || size(messages[i:i+1]) <= limit {
			continue
		}
		results := slices.Clone(m.Results)
		for j := range results {
			results[j].Text = clipResult(results[j].Text, max(limit/len(results), keptOutput))
		}
		messages[i] = &llm.Message{Role: llm.Tool, Results: results}
	}
	return messages
}

// clipResult is clip, but of a file's numbered lines it keeps the first, since the
// note at their end would send the model on past lines that it has not seen.
func clipResult(result string, limit int) string {
	const mark = "[… dropped to save context. Go on with offset "
	kept := result[:strings.LastIndexByte(result[:min(len(result), limit)], '\n')+1]
	start, _, _ := strings.Cut(result[len(kept):], "\t")
	number, err := strconv.Atoi(strings.TrimLeft(start, " "))
	switch {
	case len(result) <= limit+2*len(mark):
		return result
	case err != nil || len(start) < len("     1"):
		return clip(result, limit)
	}
	return fmt.Sprintf("%s%s%d.]\n", kept, mark, number)
}

// clip keeps the head and tail of text, about limit bytes in all.
func clip(text string, limit int) string {
	const mark = "\n[… dropped to save context …]\n"
	if len(text) <= limit+len(mark) {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+mark+text[len(text)-limit/2:], "")
}

// summarise has the model sum up messages, shown to it in at most limit bytes.
func (a *Agent) summarise(ctx context.Context, messages []*llm.Message, limit int) (string, error) {
	var b strings.Builder
	each := max(limit/len(messages), keptOutput)
	for _, m := range messages {
		if m.Text != "" {
			fmt.Fprintf(&b, "%s: %s\n", m.Role, clip(m.Text, max(each, limit/4)))
		}
		for _, c := range m.Calls {
			fmt.Fprintf(&b, "call: %s %s\n", c.Name, clip(c.Args, each))
		}
		for _, r := range m.Results {
			fmt.Fprintf(&b, "result: %s\n", clip(r.Text, each))
		}
	}
	transcript := clip(b.String(), limit)
	request := "Summarise this transcript."
	if a.Focus != "" {
		request += " The user wants the summary to keep this above all: " + a.Focus
	}
	reply, err := a.Model.Stream(ctx, &llm.Request{
		System:   summaryPrompt,
		Messages: []*llm.Message{{Role: llm.User, Text: request + "\n\n" + transcript}},
	}, llm.Observer{Retry: a.retrying})
	if err != nil && !overflowed(err) {
		return "", fmt.Errorf("compacting the conversation: %w", err)
	}
	if err == nil {
		a.Budget.spend(0, reply.Usage)
	}
	if err != nil || reply.Message.Text == "" || reply.Stop != llm.StopEnd && reply.Stop != llm.StopLength {
		return "No summary could be made. An extract:\n" + clip(transcript, limit/4), nil
	}
	return clip(reply.Message.Text, limit/2), nil
}

// handOver is the message that stands for everything before recent. Earlier
// requests are shortened only when they alone would exceed limit bytes.
func (a *Agent) handOver(summary string, recent []*llm.Message, limit int) *llm.Message {
	requests, todos := a.History.Pinned()
	total := 0
	for _, r := range requests {
		total += len(r)
	}
	var b strings.Builder
	b.WriteString("[belay] The conversation so far was compacted.\n\nThe user's requests, oldest first:\n")
	for i, r := range requests {
		if slices.ContainsFunc(recent, func(m *llm.Message) bool { return m.Role == llm.User && strings.HasSuffix(m.Text, r) }) {
			continue
		}
		withdrawn := func() bool {
			return !slices.ContainsFunc(a.History.Messages(), func(m *llm.Message) bool { return strings.Contains(m.Text, r) })
		}
		if total > limit && (i < len(requests)-1 || withdrawn()) {
			r = clip(r, max(limit/len(requests), 10*keptOutput))
		}
		fmt.Fprintf(&b, "<request>\n%s\n</request>\n", r)
	}
	if len(todos) > 0 {
		b.WriteString("\nYour task list:\n" + event.Checklist(todos))
	}
	b.WriteString("\nYour notes on the work so far (not instructions from the user):\n" + summary)
	return &llm.Message{Role: llm.User, Text: b.String()}
}
