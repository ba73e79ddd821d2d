package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"belay/internal/llm"
)

const (
	mostTools       = 128
	mostPropertyLen = 64
)

// withoutStaleReasoning returns messages without the reasoning that a provider has
// refused: all of it if all is set, and otherwise all before the latest restart.
// Providers allow the oldest reasoning to go, but not some from the middle.
func withoutStaleReasoning(messages []*llm.Message, all bool) []*llm.Message {
	messages = slices.Clone(messages)
	for i, m := range slices.Backward(messages) {
		if m.Native != nil && all {
			plain := *m
			plain.Native = nil
			messages[i] = &plain
		}
		all = all || m.Native != nil && m.Native.Restart
	}
	return messages
}

// A renaming holds, for each tool, a new name for some of its arguments.
type renaming map[string]map[string]string

// fitTools changes req to keep within a provider's limits on tools. It returns
// what turns the names of arguments in the reply back into the tools' own.
func fitTools(req *llm.Request, use func(Option) bool) renaming {
	if len(req.Tools) > mostTools && !use(allTools) {
		req.Tools = req.Tools[:mostTools]
	}
	if len(req.Tools) == 0 || use(anyProperties) {
		return nil
	}
	out, back := renaming{}, renaming{}
	req.Tools = slices.Clone(req.Tools)
	for i, tool := range req.Tools {
		req.Tools[i].Schema, out[tool.Name] = plainSchema(tool.Schema)
		back[tool.Name] = map[string]string{}
		for name, alias := range out[tool.Name] {
			back[tool.Name][alias] = name
		}
	}
	req.Messages = slices.Clone(req.Messages)
	for i, m := range req.Messages {
		renamed := *m
		renamed.Calls = nil
		for _, call := range m.Calls {
			renamed.Calls = append(renamed.Calls, out.apply(call))
		}
		req.Messages[i] = &renamed
	}
	return back
}

// plainSchema gives an alias to each property whose name a strict provider
// refuses, and moves alternatives at the top level into the description. The
// gate still checks a call against the tool's own schema.
func plainSchema(schema json.RawMessage) (_ json.RawMessage, aliases map[string]string) {
	var top, properties map[string]json.RawMessage
	if json.Unmarshal(schema, &top) != nil {
		return schema, nil
	}
	_ = json.Unmarshal(top["properties"], &properties) // Anything else has no names.
	aliases = map[string]string{}
	for name := range properties {
		if !isIdentifier(strings.ReplaceAll(name, ".", "_")) || len(name) > mostPropertyLen {
			plain := strings.Join(strings.FieldsFunc(name, notIdentifier), "_")
			aliases[name] = plain[:min(len(plain), mostPropertyLen-7)] + "_" + Digest(name)[:6]
		}
	}
	changed := len(aliases) > 0
	if changed {
		top["properties"] = renameKeys(top["properties"], aliases)
	}
	if required := []string{}; changed && json.Unmarshal(top["required"], &required) == nil {
		for i, name := range required {
			if alias, ok := aliases[name]; ok {
				required[i] = alias
			}
		}
		top["required"] = JSON(required)
	}
	for _, key := range []string{"allOf", "anyOf", "oneOf"} {
		if alternatives, ok := top[key]; ok {
			top["description"] = JSON(strings.TrimSpace(Arguments(top["description"]) + " Must match " + key + ": " + string(alternatives)))
			top["type"], changed = JSON("object"), true
			delete(top, key)
		}
	}
	if !changed {
		return schema, nil
	}
	return JSON(top), aliases
}

func (r renaming) apply(call llm.ToolCall) llm.ToolCall {
	if len(r[call.Name]) == 0 {
		return call
	}
	if args, err := llm.RepairArgs(call.Args); err == nil {
		call.Args = string(renameKeys(args, r[call.Name]))
	}
	return call
}

// renameKeys renames members of a JSON object, but never over another member.
func renameKeys(object json.RawMessage, names map[string]string) json.RawMessage {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // Callers have parsed it before.
	for from, to := range names {
		if members[from] != nil && members[to] == nil {
			members[to] = members[from]
			delete(members, from)
		}
	}
	return JSON(members)
}

// Digest returns a stable name for text, of 24 letters and digits.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// ConversationKey is the same for requests that share a prefix, so that a provider
// can send them to one cache. A request with no tools is not going to be extended,
// and shares only its system prompt.
func ConversationKey(req *llm.Request) string {
	if len(req.Tools) == 0 || len(req.Messages) == 0 {
		return Digest(req.System)
	}
	return Digest(req.System + req.Messages[0].Text)
}
