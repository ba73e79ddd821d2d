package limits

import (
	"math"
	"runtime"
	"syscall"
	"testing"
	"time"

	"belay/internal/testenv"
)

// A shape is an input, as a pattern for grow, and its smaller size.
type shape struct {
	name    string
	n       int
	pattern string
}

const (
	chatEnd  = "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n"
	manifest = "id: p\ntitle: T\nlevels:\n"
	checks   = "title: T\nxp: 1\nchecks: [{type: confirm}]\n---\nText.\n"
)

// In each list the first shape is an ordinary input at its usual size. Ten times
// each of the others is still within the limits.
var growth = []struct {
	name   string
	parser parser
	shapes []shape
}{
	{"settings", configured("settings.toml", useSettings), []shape{
		{"usual", 20, "«[[rules]]\naction = \"deny\"\ntool = \"Bash\"\npattern = \"tool§ *\"\n»"},
		{"line", 25000, `sandbox.pass_env = ["«a»"]`},
		{"list", 5000, `sandbox.pass_env = [«"a",»]`},
		{"keys", 199, "«k§=1\n»"},
		{"profiles", 199, "«[profiles.p§]\n»"},
		{"models", 400, `models = [«{model="m§",base_url="http://a"},»]`},
	}},
	{"hooks", configured("hooks.json", useHooks), []shape{
		{"usual", 5, `{"hooks":{"PreToolUse":[«{"matcher":"Bash|Write","hooks":[{"command":"./check§.sh --fast"}]},»{"hooks":[]}]}}`},
		{"line", 10000, `{"hooks":{"Stop":[{"hooks":[{"command":"echo« a»"}]}]}}`},
		{"events", 9, `{"hooks":{«"e§":[],»"Stop":[]}}`},
		{"types", 99, `{"description":"«aaaa»","hooks":{"Stop":[{"hooks":[«{"type":"x"},»{"command":"a"}]}]}}`},
	}},
	{"mcp.json", configured("mcp.json", useServers), []shape{
		{"usual", 5, `{"mcpServers":{«"s§":{"command":"npx","args":["-y","server"],"env":{"A":"${HOME}"}},»"z":{"command":"z"}}}`},
		{"line", 2500, `{"mcpServers":{"s":{"command":"a","args":["«${A:-b}»«${»"]}}}`},
		{"keys", 2000, `{"mcpServers":{"s":{«"k§":1,»"command":"a"}}}`},
	}},
	{"corpus", corpus, []shape{
		{"usual", 200, `«{"command": "make test§", "expect": "allowed", "reason": "run the tests"}` + "\n»"},
		{"line", 100000, `{"command": "«a»", "expect": "allowed"}`},
		{"keys", 5000, `{«"k§":1,»"command": "a", "expect": "allowed"}`},
	}},
	{"command", configured("commands/c.md", useCommand), []shape{
		{"usual", 20, "---\ndescription: Review\n---\n«Review $1 with care, and say what is wrong with it.\n»"},
		{"line", 25000, "«$»"},
		{"header", 500, "---\ndescription: a\n« b\n»---\nText."},
		{"list", 400, "---\ndescription:\n«- a\n»---\nText."},
		{"deep", 800, "---\ndescription:\n  «- »a\n---\nText."},
	}},
	{"dotenv", dotenv, []shape{
		{"usual", 20, "«SERVICE_§_KEY=\"made-up-value-§\" # live\n»"},
		{"line", 20000, "KEY=«abcde»"},
		{"words", 2000, "export« A_KEY=made-up-§»"},
		{"quotes", 10000, "«KEY=\"\\\"\n»"},
	}},
	{"pack", course, []shape{
		{"usual", 20, manifest + "- {id: l, title: T}\n«\f---\nid: q§\nlevel: l\n" + checks + "»"},
		{"chain", 100, manifest + "«- {id: l§, title: T}\n»«\f---\nid: q§\nlevel: l§\nprereqs: [a, b, c, d]\n" + checks + "»"},
	}},
	{"yaml", yaml, []shape{
		{"usual", 10, "checks:\n«- type: file_exists\n  path: \"{sandbox}/§\"\n»"},
		{"line", 12000, "a: «b »"},
		{"quoted", 12000, `a: "«b »"`},
		{"lines", 5000, "a: |\n«  b\n»"},
		{"blank", 25000, "a: b«\n»c: d"},
		{"keys", 50, "«k§: v\n»"},
		{"items", 900, "«- v\n»"},
		{"empty", 600, "«- k:\n»"},
		{"flow", 400, "{«k§: v, »}"},
		{"aliases", 500, "- &a b\n«- *a\n»"},
		{"deep", 6, "«[»«]»"},
	}},
	{"arguments", arguments, []shape{
		{"usual", 100, `{"file_path":"a.go","content":"«func f§() { return \"a\" }\n»"}`},
		{"keys", 10000, `{«"k§":[1,],»}`},
		{"line", 100000, `{"a":"«\q»"}`},
		{"deep", 6, `{"a":«[»«]»}`},
	}},
	{"shell", command, []shape{
		{"usual", 3, "«go test ./p§ | tail -5 && »true"},
		{"pipe", 400, "«cat | »cat"},
		{"shells", 130, "«echo a | sh | »cat"},
		{"words", 3000, "cat« f§»"},
		{"line", 12000, "echo «a»«$a»"},
		{"heredoc", 2000, "cat >f <<E\n«some $text §\n»E"},
		{"options", 3000, "git« -c a=b» push« -f»"},
		{"braces", 4000, "echo «{a,»"},
		{"sum", 900, "echo $((«1+»1))"},
		{"deep", 9, "«echo $(»a«)»"},
	}},
	{"chat", reply("chat_completions"), []shape{
		{"usual", 500, `«data: {"choices":[{"delta":{"content":"word "}}]}` + "\n\n»" + chatEnd},
		{"line", 300000, `data: {"choices":[{"delta":{"content":"«a»"}}]}` + "\n\n" + chatEnd},
		{"calls", 100, `«data: {"choices":[{"delta":{"tool_calls":[{"index":§,"id":"c§","function":{"name":"f","arguments":"{}"}}]}}]}` + "\n\n»" + chatEnd},
		{"comments", 20000, "«: a\r»" + `data: {"choices":[{"delta":{}}]}` + "\n\n" + chatEnd},
	}},
	{"responses", reply("responses"), []shape{
		{"usual", 500, `«data: {"type":"response.output_text.delta","delta":"word "}` + "\n\n»" + `data: {"type":"response.completed"}`},
		{"items", 100, `{"output":[«{"type":"message","id":"i§","content":[{"text":"a"}]},»{}]}`},
	}},
	{"anthropic", reply("anthropic"), []shape{
		{"usual", 500, `data: {"type":"content_block_start","content_block":{"type":"text"}}` + "\n\n" +
			`«data: {"type":"content_block_delta","delta":{"text":"word "}}` + "\n\n»" + `data: {"type":"message_stop"}`},
		{"blocks", 100, `{"content":[«{"type":"tool_use","id":"c§","name":"f","input":{}},»{}]}`},
	}},
	{"toolbox", description, []shape{
		{"usual", 5, "name: t\n«a§: string? what it is for\n»"},
		{"arguments", 500, "name: t\n«a§: b\n»"},
		{"deep", 6, `{"name":"t","inputSchema":«{"not":»{}«}»}`},
	}},
	{"schema", schema, []shape{
		{"usual", 10, `{"properties":{«"p§":{"type":"string","description":"What it is for."},»"z":{}}}`},
		{"union", 90, `{"anyOf":[«{"properties":{"a":{"const":§}}},»{}]}`},
		{"references", 900, `{"a":{"enum":[«1,2,3,4,5,6,7,8,9,»0]},"properties":{«"p§":{"$ref":"#/a"},»"z":{}}}`},
	}},
	{"page", page, []shape{
		{"usual", 200, `«<h2>Part §</h2><p>Some <b>words</b> and <a href="/p§">a link</a>.</p><ul><li>One<li>Two</ul>»`},
		{"line", 20000, "<p>«a *b»"},
		{"marks", 5000, "<p>«[»«*»«_»«`»«#»«-»«1»«=»«~»«<»"},
		{"siblings", 2000, "<p>«<b>a</b>»"},
		{"spans", 6000, "<p>«<span>a</span> <!---->»"},
		{"breaks", 2000, "<p>«<br>»«<i></i>»"},
		{"list", 6000, "<ol>«<li>a»"},
		{"lists", 4000, "«<ul><li>a</ul>»"},
		{"rows", 1000, "<table>«<tr><td>a<td>b»"},
		{"attributes", 6000, "<p« a§=b»>a"},
		{"bodies", 2000, "«<body a=§ b c d>»a"},
		{"stray", 20000, "«a</x>»"},
		{"code", 6000, "<pre>«<code>a`</code>\n»"},
		{"styles", 2000, "<style>«.c§{display:none}»</style>«<p class=d§>a»"},
		{"deep", 50, "«<div>a»"},
		{"inline", 50, "«<em>a »"},
	}},
}

// BenchmarkGrowth reports each parser's CPU time for an input, and how many times
// more it takes for one with ten times as much in it. Linear growth is 10.
func BenchmarkGrowth(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, input := range growth {
		for _, s := range input.shapes {
			b.Run(input.name+"/"+s.name, func(b *testing.B) {
				small, large := input.parser(b, grow(s.pattern, s.n)), input.parser(b, grow(s.pattern, 10*s.n))
				one, ten := math.Inf(1), math.Inf(1)
				for b.Loop() {
					one, ten = min(one, cpu(b, small)), min(ten, cpu(b, large))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(one*1000, "ms")
				b.ReportMetric(ten/one, "ratio")
			})
		}
	}
}

// cpu returns the seconds that the process, with its collector, spends on one parse.
func cpu(b *testing.B, parse func() error) float64 {
	used := func() time.Duration {
		var usage syscall.Rusage
		testenv.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	start, runs := used(), 0
	for ; used()-start < 30*time.Millisecond; runs++ {
		testenv.Must(b, parse())
	}
	return (used() - start).Seconds() / float64(runs)
}
