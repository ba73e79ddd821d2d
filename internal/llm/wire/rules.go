package wire

import (
	"slices"
	"strings"

	"belay/internal/llm"
)

// An Option is a way to write a request that not every server takes. A server
// that refuses a request and names an Option is asked again, and from then on,
// without it.
type Option struct {
	// Phrases name the option in an error: lower case, separated by "|".
	Phrases string
	// Only, if set, lists the services that get the option. Not lists those that
	// are known to refuse it, which saves asking.
	Only, Not []Service
	// Value, if set, limits a refusal to this value, such as one schema.
	Value string
	// Loss, if set, is what the user is told when the option is refused.
	Loss string
}

// A Service selects endpoints. An empty field matches any.
type Service struct {
	API   string
	Host  string // a domain
	Model string // a part of the id, in lower case
}

var (
	openAI   = []Service{{Host: "api.openai.com"}, {Host: "openai.azure.com"}}
	deepSeek = []Service{{Host: "deepseek.com"}}
	mistral  = []Service{{Host: "mistral.ai"}}
	claude   = []Service{{API: "anthropic"}, {Model: "claude"}}
)

const schemaPhrases = "response_format|response format|text.format|output_config.format|output_config:|output_format|output format|" +
	"json_schema|json schema|structured output|grammar"

// The options of any API.
var (
	anyProperties = Option{Phrases: "property keys should match|at the top level", Not: claude}
	allTools      = Option{
		Phrases: "'tools': array too long|maximum number of items is|maximum tools limit|too many tools|function declarations can be|available_tools_limit",
		Loss:    "the provider limits the number of tools, so the model gets only the first 128; turn off an MCP server that you do not need",
	}
)

// The options of Chat Completions.
var (
	StreamUsage = Option{Phrases: "stream_options|include_usage"}
	// MaxTokens is the older name of max_completion_tokens.
	MaxTokens = Option{Phrases: "max_completion_tokens", Not: openAI}
	// SchemaWithTools is for the services where a model with a schema can still call tools.
	SchemaWithTools = Option{Phrases: "response_format", Only: openAI}
	ChatCacheKey    = Option{Phrases: "prompt_cache_key", Only: openAI}
	ChatCacheMark   = Option{Phrases: "cache_control", Only: []Service{{Host: "openrouter.ai", Model: "anthropic/"}}}
	// ThinkingSwitch says effort "none" with a field of its own.
	ThinkingSwitch = Option{Phrases: "thinking:|'thinking'|`thinking`", Only: deepSeek}
	// UserAfterTool lets the user speak straight after a tool's result.
	UserAfterTool = Option{Phrases: "role 'user' after role 'tool'|roles must alternate", Not: mistral}
	// AnyCallID sends a call's id as it is, and not as nine letters and digits.
	AnyCallID = Option{Phrases: "with a length of 9|alphanumeric strings with length 9|.id': string too long", Not: mistral}
	// ReasoningBack sends a reply's reasoning back with it.
	ReasoningBack = Option{Phrases: "'reasoning_content' is unsupported|'reasoning' is unsupported|reasoning_content: extra inputs|reasoning: extra inputs"}
	// NoReasoningField leaves reasoning_content out of a reply that had none, such as another model's.
	NoReasoningField = Option{Phrases: "must be passed back|missing `reasoning_content`|reasoning_content is missing", Not: deepSeek}
	// UnsignedCalls sends a call that has no thought signature, such as another model's, as it is.
	UnsignedCalls = Option{Phrases: "missing a thought_signature|missing a `thought_signature`"}
)

// The options of Responses.
var (
	CacheKey           = Option{Phrases: "prompt_cache_key"}
	EncryptedReasoning = Option{Phrases: "encrypted content is not supported|reasoning.encrypted_content|'include'|\"include\""}
	ReasoningSummary   = Option{Phrases: "reasoning.summary|reasoning summaries"}
	// DefaultSummary asks for the summary when no effort is set.
	DefaultSummary = Option{Phrases: "reasoning", Only: openAI}
)

// The options of Anthropic's API.
var (
	CacheMarks = Option{Phrases: "cache_control"}
	// AdaptiveThinking is refused by older models, which take a budget of tokens.
	AdaptiveThinking = Option{Phrases: "adaptive|support the effort parameter|effort: extra inputs"}
	ThinkingSummary  = Option{Phrases: "display"}
	// DefaultThinking is for the models that think when no effort is set, but show nothing of it unless asked.
	DefaultThinking = Option{Phrases: "adaptive|thinking.type|thinking:", Only: []Service{{Model: "claude"}},
		Not: []Service{{Model: "claude-3"}, {Model: "opus-4"}, {Model: "sonnet-4"}, {Model: "haiku-4"}}}
	// ThinkingDisabled and ThinkingBetweenTools both turn thinking off. A model takes either, or neither.
	ThinkingDisabled     = Option{Phrases: "thinking.type|thinking:|disabled"}
	ThinkingBetweenTools = Option{Phrases: "thinking.type|thinking:|between_tools", Loss: "this model cannot turn thinking off, so it runs at low effort"}
)

// ReplySchema is the option of enforcing a schema on the reply.
func ReplySchema(schema []byte) Option { return Option{Phrases: schemaPhrases, Value: string(schema)} }

func (o Option) key() [2]string { return [2]string{o.Phrases, o.Value} }

// Suits reports whether the option is worth sending to ep, which is served at host.
func (o Option) Suits(ep llm.Endpoint, host string) bool {
	matches := func(s Service) bool {
		return (s.API == "" || s.API == ep.API) && strings.Contains(strings.ToLower(ep.Model), s.Model) &&
			(s.Host == "" || strings.HasSuffix("."+host, "."+s.Host))
	}
	return (o.Only == nil || slices.ContainsFunc(o.Only, matches)) && !slices.ContainsFunc(o.Not, matches)
}

// staleReasoning is how servers refuse reasoning that was written after another
// prefix, or for another account.
const staleReasoning = "`signature` in `thinking`|signature in thinking|bound to a different|`redacted_thinking` block|" +
	"invalid_encrypted_content|encrypted content could not be|corrupted thought signature|thought signature is not valid|" +
	"required following item|required 'reasoning' item"

// thinkTags surround the reasoning of a model whose server leaves it in the text.
var thinkTags = [][2]string{{"<think>", "</think>"}, {"<thinking>", "</thinking>"}, {"<thought>", "</thought>"}, {"[THINK]", "[/THINK]"}}

// callEndings say that calls follow. Without one, the reply is no answer.
const callEndings = "tool_calls tool_call tool_use function_call commentary"

// endings sorts the reasons that servers give for the end of a reply. Any other
// is an llm.StopUnknown whose whole calls stand.
var endings = []struct {
	reasons string // in lower case, separated by spaces
	stop    llm.Stop
	void    bool // its calls must not run
}{
	{"stop end_turn stop_sequence eos eos_token end complete completed " + callEndings, llm.StopEnd, false},
	{"length model_length max_tokens max_output_tokens model_context_window_exceeded incomplete", llm.StopLength, false},
	{"refusal content_filter content_filtered guardrail_intervened safety recitation prohibited_content blocklist spii sensitive", llm.StopRefusal, true},
	{"schema_enforcement_failed malformed_function_call", llm.StopUnknown, true},
}
