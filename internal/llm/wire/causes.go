package wire

import (
	"cmp"
	"slices"

	"belay/internal/llm"
)

// A cause is why a server failed a request, and what to do about it. In says,
// {host}, {address}, {model}, {said} and {key} stand for the facts of the case.
type cause struct {
	kind  llm.Kind
	retry bool
	says  string
}

var (
	badKey     = cause{llm.KindAuth, false, "authentication failed at {host} ({said}); {key}"}
	badRegion  = cause{llm.KindAuth, false, "{host} does not serve this region or network ({said}); choose another --model"}
	spent      = cause{llm.KindRateLimit, false, "the account at {host} is out of quota or credit ({said}); check its billing and spending limits, or choose another --model"}
	busy       = cause{llm.KindRateLimit, true, "{host} is overloaded or at its rate limit ({said}); try again later, or choose another --model"}
	down       = cause{llm.KindNetwork, true, "the server at {host} failed ({said}); try again later"}
	garbled    = cause{llm.KindDecode, true, "{host} could not parse the model's tool call ({said}); try again, or choose another --model"}
	overflow   = cause{llm.KindOverflow, false, "the prompt does not fit the model's context window ({said}); send less, or give the model a larger window and set context_window to match"}
	noModel    = cause{llm.KindNoModel, false, "{host} has no model {model} for this account ({said}); check the model's id in the settings"}
	blocked    = cause{llm.KindRequest, false, "{host} blocked the request under its usage policy ({said}); reword the task in a new session, or choose another --model"}
	badAddress = cause{llm.KindRequest, false, "nothing takes requests at {address} ({said}); check the model's base_url and api_type in the settings"}
	noTools    = cause{llm.KindRequest, false, "{host} cannot call tools with {model} ({said}); turn tool calls on in the server, or choose another --model"}
	badRequest = cause{llm.KindRequest, false, "{address} refused the request ({said}); if a new session meets this too, check the model's api_type, or choose another --model"}
)

func badSetting(name string) cause {
	return cause{llm.KindRequest, false, "{host} refused the model's " + name + " ({said}); change or remove " + name + " in the settings"}
}

// A sign is how a cause shows itself: by a status, or by words, or by both.
type sign struct {
	statuses []int  // nil is any; 0 is a fault inside a 200 response that names no status
	phrases  string // in lower case, separated by "|"; "" is any
	cause    cause
}

var refusedStatus = []int{0, 400, 403, 404, 410, 422, 451}

// signs are tried in order. Words come first where servers send a misleading status.
var signs = []sign{
	{[]int{429}, "error-code#token-limit", busy}, // Alibaba's limit for a minute, under OpenAI's code for a spent budget
	{nil, "spend limit|spending limit|all available credits", spent},
	{nil, "insufficient_quota|billing_error|credit balance is too low|spend_limit|usage_limit_reached|api usage limits|budget_exceeded|insufficient balance|perday", spent},
	{nil, "invalid_api_key|api_key_invalid|api key not valid|pass a valid api key|authentication_error", badKey},
	{nil, "unsupported_country|region_not_supported|location is not supported|ip_not_in_allowed", badRegion},
	{refusedStatus, "content_filter|content filtering|_policy|usage polic|content management policy|was flagged|organization_on_hold", blocked},
	{refusedStatus, "model_not_found|model_decommissioned|deploymentnotfound|not_found_error model:|model not exist|unknown model|invalid model|not a valid model|" +
		"model identifier is invalid|has been deprecated|no longer available", noModel},
	{nil, "tool_use_failed|error parsing tool call|failed to parse tool call", garbled}, // Groq, Ollama, llama.cpp
	{[]int{401, 403}, "", badKey},
	{[]int{402}, "", spent},
	{[]int{429}, "request too large for", overflow}, // larger than a whole minute's tokens
	{[]int{429, 529}, "", busy},
	{[]int{413}, "", overflow},
	{[]int{0}, "permission_error", badKey},
	{[]int{0}, "rate_limit|rate limit|overloaded|resource_exhausted|throttl", busy},

	{nil, "context_length_exceeded|exceeds the context window|input tokens exceed|content': string too long|text': string too long", overflow}, // OpenAI
	{nil, "maximum context length|maximum model length|max_model_len|at least 1, got -", overflow},                                             // vLLM, OpenRouter, DeepSeek, Mistral
	{nil, "prompt is too long|exceed context limit|request_too_large", overflow},                                                               // Anthropic
	{nil, "exceeds the maximum number of tokens|input token count", overflow},                                                                  // Gemini, Vertex AI
	{nil, "exceed_context_size|available context size|context size has been exceeded", overflow},                                               // llama.cpp
	{nil, "context length|context overflow|context window|context_window_exceeded", overflow},                                                  // LM Studio, Ollama, MiniMax
	{nil, "input is too long|too many input tokens|too many total text bytes", overflow},                                                       // Bedrock
	{nil, "reduce the length of the messages|maximum prompt length", overflow},                                                                 // Groq, xAI
	{nil, "max_prompt_tokens|prompt token count|exceeded model token limit", overflow},                                                         // Copilot, Kimi
	{nil, "range of input length|prompt exceeds max length|`inputs` tokens +", overflow},                                                       // Qwen, GLM, Together
	{refusedStatus, "prompt too long|input too long|too many tokens|token limit exceeded|token limit reached|maximum allowed input length", overflow},

	{[]int{400, 404, 422, 500}, "does not support tools|support tool use|enable-auto-tool-choice|requires --jinja", noTools},
	{[]int{404, 410}, "model|no endpoints found", noModel},
	{[]int{404, 405, 410, 501}, "", badAddress},
	{[]int{400, 422}, "temperature", badSetting("temperature")},
	{[]int{400, 422}, "effort", badSetting("reasoning_effort")},
	{[]int{400, 422}, "max_tokens|max_completion_tokens|max_output_tokens", badSetting("max_output_tokens")},
	{[]int{0}, "invalid_|not_found_error|data_residency|image_", badRequest},
	{[]int{0, 408, 409}, "", down},
}

// cause sorts a fault. status is 0 for one inside a 200 response.
func (f *Fault) cause(status int) cause {
	status = cmp.Or(status, f.status)
	for _, s := range signs {
		if (s.statuses == nil || slices.Contains(s.statuses, status)) && f.mentions(s.phrases) {
			return s.cause
		}
	}
	if status >= 500 {
		return down
	}
	return badRequest
}
