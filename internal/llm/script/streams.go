package script

import (
	"fmt"
	"maps"
)

func event(kind string, fields object) string {
	fields["type"] = kind
	return "event: " + kind + "\ndata: " + encode(fields) + "\n\n"
}

func (a answer) chat() (frames []string) {
	chunk := func(choices []object, usage any) {
		frames = append(frames, "data: "+encode(object{
			"id": a.id("chatcmpl-"), "object": "chat.completion.chunk", "model": a.model,
			"choices": choices, "usage": usage,
		})+"\n\n")
	}
	delta := func(d object, finish any) {
		chunk([]object{{"index": 0, "delta": d, "finish_reason": finish}}, nil)
	}
	delta(object{"role": "assistant", "content": ""}, nil)
	for _, p := range pieces(a.Reasoning) {
		delta(object{"reasoning_content": p}, nil)
	}
	for _, p := range pieces(a.Text) {
		delta(object{"content": p}, nil)
	}
	for i, c := range a.calls {
		delta(object{"tool_calls": []object{{
			"index": i, "id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": ""},
		}}}, nil)
		for _, p := range pieces(c.Args) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": p}}}}, nil)
		}
	}
	delta(object{}, a.stop("stop", "tool_calls", "length"))
	chunk([]object{}, object{
		"prompt_tokens": a.Usage.InputTokens, "completion_tokens": a.Usage.OutputTokens,
		"total_tokens":          a.Usage.InputTokens + a.Usage.OutputTokens,
		"prompt_tokens_details": object{"cached_tokens": a.Usage.CachedTokens},
	})
	return append(frames, "data: [DONE]\n\n")
}

func (a answer) responses() (frames []string) {
	emit := func(kind string, fields object) {
		fields["sequence_number"] = len(frames)
		frames = append(frames, event("response."+kind, fields))
	}
	output := []object{}
	// item streams one output item: start is how it is announced, end what it
	// has gained when done, and stream the events that carry its text.
	item := func(start, end object, stream, index, field, text string) {
		at := func(fields object) object {
			fields["item_id"], fields["output_index"] = start["id"], len(output)
			if index != "" {
				fields[index] = 0
			}
			return fields
		}
		emit("output_item.added", object{"output_index": len(output), "item": start})
		for _, p := range pieces(text) {
			emit(stream+".delta", at(object{"delta": p}))
		}
		emit(stream+".done", at(object{field: text}))
		maps.Copy(start, end)
		emit("output_item.done", object{"output_index": len(output), "item": start})
		output = append(output, start)
	}

	response := object{"id": a.id("resp_"), "object": "response", "model": a.model, "status": "in_progress", "output": output}
	emit("created", object{"response": response})
	if a.Reasoning != "" {
		item(object{"type": "reasoning", "id": a.id("rs_"), "summary": []object{}},
			object{"summary": []object{{"type": "summary_text", "text": a.Reasoning}}, "encrypted_content": a.id("encrypted-")},
			"reasoning_summary_text", "summary_index", "text", a.Reasoning)
	}
	if a.Text != "" {
		item(object{"type": "message", "id": a.id("msg_"), "role": "assistant", "status": "in_progress", "content": []object{}},
			object{"status": "completed", "content": []object{{"type": "output_text", "text": a.Text, "annotations": []object{}}}},
			"output_text", "content_index", "text", a.Text)
	}
	for i, c := range a.calls {
		id := fmt.Sprintf("fc_%d_%d", a.serial, i)
		item(object{"type": "function_call", "id": id, "call_id": c.ID, "name": c.Name, "status": "in_progress", "arguments": ""},
			object{"status": "completed", "arguments": c.Args},
			"function_call_arguments", "", "arguments", c.Args)
	}
	status := a.stop("completed", "completed", "incomplete")
	if a.Length {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	response["status"], response["output"] = status, output
	response["usage"] = object{
		"input_tokens": a.Usage.InputTokens, "output_tokens": a.Usage.OutputTokens,
		"total_tokens":         a.Usage.InputTokens + a.Usage.OutputTokens,
		"input_tokens_details": object{"cached_tokens": a.Usage.CachedTokens},
	}
	emit(status, object{"response": response})
	return frames
}

func (a answer) anthropic() (frames []string) {
	emit := func(kind string, fields object) { frames = append(frames, event(kind, fields)) }
	index := 0
	block := func(start object, kind, field, text string, last ...object) {
		emit("content_block_start", object{"index": index, "content_block": start})
		for _, p := range pieces(text) {
			emit("content_block_delta", object{"index": index, "delta": object{"type": kind, field: p}})
		}
		for _, delta := range last {
			emit("content_block_delta", object{"index": index, "delta": delta})
		}
		emit("content_block_stop", object{"index": index})
		index++
	}

	emit("message_start", object{"message": object{
		"id": a.id("msg_"), "type": "message", "role": "assistant", "model": a.model, "content": []object{},
		"usage": object{
			"input_tokens":            a.Usage.InputTokens - a.Usage.CachedTokens,
			"cache_read_input_tokens": a.Usage.CachedTokens, "output_tokens": 1,
		},
	}})
	if a.Reasoning != "" {
		block(object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", a.Reasoning,
			object{"type": "signature_delta", "signature": a.id("signature-")})
	}
	if a.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", a.Text)
	}
	for _, c := range a.calls {
		block(object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": object{}}, "input_json_delta", "partial_json", c.Args)
	}
	emit("message_delta", object{
		"delta": object{"stop_reason": a.stop("end_turn", "tool_use", "max_tokens")},
		"usage": object{"output_tokens": a.Usage.OutputTokens},
	})
	emit("message_stop", object{})
	return frames
}
