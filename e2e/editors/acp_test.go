package editors

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

const askForTouch = "[[rules]]\naction = \"ask\"\ntool = \"Bash\"\npattern = \"touch *\"\n"

func TestOfficialSDK(t *testing.T) {
	t.Parallel()
	python := os.Getenv("BELAY_TEST_SDK_PYTHON")
	if python == "" {
		testenv.Skip(t, "BELAY_TEST_SDK_PYTHON does not name a Python that has the agent-client-protocol package")
	}
	testenv.Need(t, "mcp-server-everything")
	e := harness.New(t)
	e.Commit(map[string]string{"a.txt": "alpha\n"})
	e.Settings(askForTouch)
	e.Play("expect Change {{REPO}}/a.txt {{REPO}}/b c.txt", "expect not saved yet", "think First a list.",
		`call Todo {"items":[{"content":"change it","status":"in_progress"}]}`,
		`call Edit {"file_path":"a.txt","old_string":"alpha","new_string":"omega"}`,
		`call mcp__all__echo {"message":"from the editor"}`, "expect Echo: from the editor",
		"bash touch made", "say All done.",
		"expect were undone", "bash sleep 600",
		`call Write {"file_path":"planned","content":""}`, "expect Plan mode is read-only", "say No.",
		"expect Again", "say Yes.")
	script, err := filepath.Abs("testdata/editor.py")
	testenv.Must(t, err)
	cmd := exec.CommandContext(t.Context(), python, "-B", script, harness.Binary())
	cmd.Dir, cmd.Env = e.Dir, e.Vars
	e.Start(cmd).Wait().Want(0)
}

func TestElevatedRequestsNeedTheUsersSetting(t *testing.T) {
	t.Parallel()
	const setting = "acp.person_answers = true\n"
	for _, whose := range []string{"nobody", "project", "user"} {
		e := harness.New(t)
		told := "expect acp.person_answers = true"
		switch whose {
		case "project":
			e.Settings(`trust_projects = "always"`)
			e.Commit(map[string]string{".belay/settings.toml": setting})
		case "user":
			e.Settings(setting)
			told = "expect plan mode has ended"
		}
		e.Play(`call ExitPlan {"plan":"Do it."}`, told)
		c := connect(t, e)
		session := c.open(e.Dir)
		c.call("session/set_mode", object{"sessionId": session, "modeId": "plan"})
		if c.say(session, "go"); (c.asked == 1) != (whose == "user") {
			t.Errorf("set by %s: the client was asked %d times", whose, c.asked)
		}
	}
}

func TestAClientThatApprovesByItselfStoresNothing(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Settings(askForTouch)
	e.Play("bash touch made", "bash touch made", "say Done.", "bash touch made", "say Done.")
	c := connect(t, e)
	if c.say(c.open(e.Dir), "go"); c.asked != 1 || !e.Exists("made") {
		t.Fatalf("asked %d times in one session", c.asked)
	}
	if c.say(c.open(e.Dir), "go"); c.asked != 2 {
		t.Errorf("asked %d times in two sessions", c.asked)
	}
}

func TestSessionsTakeTurns(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Settings(askForTouch)
	e.Play("bash touch one", "say Done.", "expect second", `call Write {"file_path":"two","content":""}`, "say Done.")
	c, other := connect(t, e), connect(t, e)
	first, second, third := c.open(e.Dir), c.open(e.Dir), other.open(e.Dir)
	running := c.begin(first, "first")
	question := c.until("session/request_permission")
	waiting, dropped := c.begin(second, "second"), other.begin(third, "third")
	c.until("Waiting for another session")
	other.until("Waiting for another session")
	other.write(object{"method": "session/cancel", "params": object{"sessionId": third}})
	other.finish(dropped, "cancelled")
	c.write(object{"id": question.ID, "result": object{"outcome": object{"outcome": "selected", "optionId": "once"}}})
	c.finish(running, "end_turn")
	c.finish(waiting, "end_turn")

	if e.Run("undo").Want(0); e.Exists("two") || !e.Exists("one") {
		t.Fatal("belay undo did not take back the second session's turn alone")
	}
	if c.say(first, "/undo"); e.Exists("one") {
		t.Errorf("/undo left the first turn:\n%s", &c.seen)
	}
}

func TestBrokenMessagesLoseNoSession(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Settings(askForTouch)
	c := connect(t, e)
	session := c.open(e.Dir)
	prompt := `{"jsonrpc":"2.0","id":"x","method":"session/prompt","params":{"sessionId":"` + session + `","prompt":`
	for _, tt := range []struct {
		line string
		id   any
		code int
	}{
		{"hello", nil, -32700},
		{prompt, "x", -32700},
		{"[]", nil, -32600},
		{`{"jsonrpc":"2.0","id":"x"}`, "x", -32600},
		{`{"jsonrpc":"2.0","id":"x","method":7}`, "x", -32600},
		{`{"jsonrpc":"2.0","id":"x","method":"no/such"}`, "x", -32601},
		{prompt + `7}}`, "x", -32602},
		{prompt + `[{"type":"image","mimeType":"image/png","data":"!"}]}}`, "x", -32602},
		{prompt + `[{"type":"text","text":"` + strings.Repeat("a", 11<<20) + `"}]}}`, "x", -32600},
		{`{"jsonrpc":"2.0","id":"x","method":"session/new","params":{"cwd":"here","mcpServers":[]}}`, "x", -32602},
		{`{"jsonrpc":"2.0","id":"x","method":"session/load","params":{"sessionId":"../a","cwd":"/","mcpServers":[]}}`, "x", -32002},
	} {
		c.raw("%s", tt.line)
		if m := c.await(tt.id); m.Error == nil || m.Error.Code != tt.code {
			t.Errorf("%.200s: want error %d, got %s", tt.line, tt.code, m.line)
		}
	}

	e.Play("bash touch made", "expect the editor gave no answer", "status 400 no such model", "say Still here.")
	running := c.begin(session, "go")
	c.raw(`{"jsonrpc":"2.0","id":%v,"result":{"outcome":`, c.until("session/request_permission").ID)
	if m := c.await(running); m.Error == nil || !strings.Contains(m.Error.Message, "no such model") || e.Exists("made") {
		t.Errorf("got %s", m.line)
	}
	c.say(session, "go on")
}

func TestAnEditorThatQuitsLeavesATurnToUndo(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Play("bash touch made; sleep 600", "say Not reached.")
	c := connect(t, e)
	c.begin(c.open(e.Dir), "go")
	testenv.Eventually(t, "the command has begun", func() bool { return e.Exists("made") })
	testenv.Must(t, c.leave())
	if e.Run("undo").Want(0); e.Exists("made") {
		t.Error("the turn was not undone")
	}
}

func TestABlockOrAnUploadNeedsTheUsersSetting(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	for _, present := range []bool{false, true} {
		var uploaded atomic.Bool
		web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { uploaded.Store(true) }))
		t.Cleanup(web.Close)
		e, told := harness.New(t), map[bool]string{false: "expect", true: "reject"}[present]+" acp.person_answers"
		e.Settings(fmt.Sprintf("acp.person_answers = %t", present))
		e.Play("judge touch made => block destructive No.", "bash touch made", told, "bash curl -sS -d x "+web.URL, told)
		c := connect(t, e)
		if c.say(c.open(e.Dir), "go"); e.Exists("made") != present || uploaded.Load() != present || (c.asked > 0) != present {
			t.Errorf("person_answers = %t:\n%s", present, &c.seen)
		}
	}
}

func TestAnImageReachesTheModel(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	testenv.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 40, 40))))
	e := harness.New(t)
	e.Settings("[[models]]\nname = \"main\"\nbase_url = \"{{MODEL_URL}}\"\nimages = true")
	e.Play("say A square.")
	c := connect(t, e)
	c.finish(c.send("session/prompt", object{"sessionId": c.open(e.Dir), "prompt": []object{{"type": "image", "mimeType": "image/png", "data": picture.Bytes()}}}), "end_turn")
	if body := e.Model.Requests()[0].Body; !strings.Contains(body, "data:image/png;base64,") {
		t.Errorf("there is no image in %s", body)
	}
}
