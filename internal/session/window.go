package session

import (
	"belay/internal/agent"
	"belay/internal/llm"
)

// A Window says, in estimated tokens, what each request to the model carries.
type Window struct {
	System, Instructions, Skills, Tools, Messages, Results int
	// Used is the whole, corrected by the provider's last count, and Size the most that fits.
	Used, Size int
}

// Window measures the next request.
func (s *Session) Window() Window {
	var w Window
	for _, doc := range s.library.Instructions {
		w.Instructions += agent.Tokens(&llm.Request{System: doc.Text})
	}
	for _, skill := range s.library.Offered() {
		w.Skills += agent.Tokens(&llm.Request{System: skill.Name + skill.Description})
	}
	w.System = agent.Tokens(&llm.Request{System: s.system(s.mode(), false)}) - w.Instructions - w.Skills
	w.Tools = agent.Tokens(&llm.Request{Tools: s.scope(&turn{}).Offered()})
	for _, m := range s.log.Messages() {
		if n := agent.Tokens(&llm.Request{Messages: []*llm.Message{m}}); m.Role == llm.Tool {
			w.Results += n
		} else {
			w.Messages += n
		}
	}
	context := s.model.Load().context
	w.Used, w.Size = max(context.Used(), w.System+w.Instructions+w.Skills+w.Tools+w.Messages+w.Results), context.Window
	return w
}
