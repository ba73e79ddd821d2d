package agent

import (
	"fmt"
	"strings"
	"testing"

	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/llm"
	"belay/internal/session/transcript"
	"belay/internal/tool"
)

func TestCompactionDropsOldImagesFirst(t *testing.T) {
	log, output := &transcript.Transcript{}, strings.Repeat("output\n", 100)
	for i := range 8 {
		id := fmt.Sprint(i)
		_ = log.Add(&llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: id}}})
		_ = log.Answer(llm.ToolResult{ID: id, Text: output, Media: []llm.Part{llm.NewMedia("shot", "image/png", []byte(id), "", 2000)}})
	}
	a := &Agent{
		History: log, Context: &Context{Window: 20_000}, System: func() string { return "" }, Emit: func(event.Event) {},
		Scope: gate.Scope{Tools: func() []tool.Tool { return nil }, Mode: func() gate.Mode { return gate.Build }},
	}
	if !a.Context.crowded(a.request()) {
		t.Error("images do not count towards the window")
	}
	if err := a.Compact(t.Context(), false); err != nil {
		t.Fatal(err)
	}
	messages := log.Messages()
	oldest, newest := messages[1].Results[0], messages[len(messages)-1].Results[0]
	if oldest.Media != nil || !strings.HasPrefix(oldest.Text, output) || !strings.Contains(oldest.Text, "shot is left out") || len(newest.Media) != 1 {
		t.Errorf("the oldest result is %v, and the newest has %d images", oldest, len(newest.Media))
	}
}

func TestAClippedReadSaysWhereItEnds(t *testing.T) {
	var read strings.Builder
	for n := 1; n <= 100; n++ {
		fmt.Fprintf(&read, "%6d\tab\n", n)
	}
	got := clipResult(read.String()+"[Lines 1-100 of a file of 9 KiB. Go on with offset 101.]\n", 205)
	if !strings.HasSuffix(got, "    20\tab\n[… dropped to save context. Go on with offset 21.]\n") || clipResult(got, 205) != got {
		t.Errorf("got %q", got)
	}
}
