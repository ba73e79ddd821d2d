package outside

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

// A mutation is one kind of remote effect, with a server that can stall it.
type mutation struct {
	*harness.Env
	call, result string
	// hold stalls calls "before" the server acts, or "during" its reply, or not at all.
	hold func(when string)
	held func() bool
	done func() int
	// findable says that the server can be asked whether the effect happened.
	findable bool
}

func onGitHub(call, result string) func(*testing.T) mutation {
	return func(t *testing.T) mutation {
		h := newHub(t)
		h.open(object{"title": "An older bug"})
		h.onFeature()
		if h.settings(mayPush); call == pull {
			h.Git("push", "-q", h.bare, "feature")
		}
		var held atomic.Bool
		hold := func(when string) {
			h.intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
				if when == "" || r.Method != http.MethodPost {
					serve.ServeHTTP(w, r)
					return
				}
				// The server notices a lost client only once the body has been read.
				body, _ := io.ReadAll(r.Body)
				if r.Body = io.NopCloser(bytes.NewReader(body)); when == "during" {
					serve.ServeHTTP(httptest.NewRecorder(), r)
				}
				held.Store(true)
				<-r.Context().Done()
			})
		}
		return mutation{h.Env, call, result, hold, held.Load, func() int { return h.changes() - 1 }, true}
	}
}

func onMCP(overHTTP bool) func(*testing.T) mutation {
	return func(t *testing.T) mutation {
		d := newDesk(t)
		if overHTTP {
			d.servers(object{"notes": object{"url": d.serve(d)}})
		} else {
			d.servers(object{"notes": d.stdio(nil)})
			t.Cleanup(d.awaitServersGone)
		}
		return mutation{d.Env, add, "Added", func(when string) { d.put("hold", when) }, func() bool { return d.read("held") != "" }, d.added, false}
	}
}

var mutations = map[string]func(*testing.T) mutation{
	"comment": onGitHub(comment, "Commented"), "issue": onGitHub(issue, "Opened issue"), "pr": onGitHub(pull, "Opened pull"),
	"push": onGitHub(push, "Pushed"), "stdio": onMCP(false), "http": onMCP(true),
}

func eachMutation(t *testing.T, test func(*testing.T, mutation)) {
	for name, setUp := range mutations {
		t.Run(name, func(t *testing.T) { test(t, setUp(t)) })
	}
}

func (m mutation) killWhen(t *testing.T, ready func() bool) {
	t.Helper()
	p := m.Start(m.Command("run", "--auto", "go"))
	reached := testenv.Poll(ready)
	if res := p.Kill(); !reached {
		t.Fatalf("the moment for the kill never came: %s", res)
	}
}

// resume continues the session with lines, and returns all that the model is then told.
func (m mutation) resume(lines ...string) string {
	first := len(m.Model.Requests())
	m.Play(lines...)
	m.Run("run", "--auto", "--continue", "go on").Want(0)
	return m.Model.Requests()[first].Input
}

func (m mutation) unknown() bool { return strings.Contains(m.Run("status").Want(0).Stdout, "unknown") }

func TestKilledBeforeTheRecord(t *testing.T) {
	eachMutation(t, func(t *testing.T, m mutation) {
		m.killInHook(t, "PreToolUse")
		equal(t, "unknown", m.unknown(), false)
		m.resume(m.call, "expect "+m.result)
		equal(t, "times done", m.done(), 1)
	})
}

func TestKilledBeforeTheServerActs(t *testing.T) {
	eachMutation(t, func(t *testing.T, m mutation) {
		m.killHeld(t, "before")
		told := m.resume(m.call, "expect unknown", "reject "+m.result)
		equal(t, "the model was told", strings.Contains(told, "unknown"), true)
		equal(t, "unknown", m.unknown(), true)
		equal(t, "times done", m.done(), 0)
	})
}

func TestKilledAfterTheServerActs(t *testing.T) {
	eachMutation(t, func(t *testing.T, m mutation) {
		m.killHeld(t, "during")
		equal(t, "unknown", m.unknown(), true)
		m.resume("say I will wait.")
		// Not even a new session may repeat it.
		if m.findable {
			m.Play(m.call, "expect not repeated", "expect "+m.result)
		} else {
			m.Play(m.call, "expect unknown", "reject "+m.result)
		}
		m.Run("run", "--auto", "again").Want(0)
		equal(t, "unknown", m.unknown(), !m.findable)
		equal(t, "times done", m.done(), 1)
	})
}

func TestKilledAfterTheOutcome(t *testing.T) {
	eachMutation(t, func(t *testing.T, m mutation) {
		m.killInHook(t, "PostToolUse")
		equal(t, "unknown", m.unknown(), false)
		equal(t, "the result was replayed", strings.Contains(m.resume("say Done."), m.result), true)
		equal(t, "times done", m.done(), 1)
	})
}

func TestInterruptedMidCall(t *testing.T) {
	eachMutation(t, func(t *testing.T, m mutation) {
		m.hold("during")
		m.Play(m.call)
		p := m.Start(m.Command("run", "--auto", "go"))
		testenv.Eventually(t, "the call", m.held)
		if err := p.Cmd.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		p.Wait().Want(130)
		m.hold("")
		m.resume(m.call)
		equal(t, "times done", m.done(), 1)
	})
}

func TestAnotherCommentIsNotMistakenForTheLostOne(t *testing.T) {
	m := mutations["comment"](t)
	m.Play(m.call, "expect Commented")
	m.Run("run", "--auto", "go").Want(0)
	m.killHeld(t, "before")
	m.resume(m.call, "reject Commented")
	equal(t, "times done", m.done(), 1)
}

func TestAnIgnoredArgumentMakesNoNewCall(t *testing.T) {
	for name, extra := range map[string]string{"comment": `"kind":"issue"`, "issue": `"number":3`, "pr": `"base":"main"`, "push": `"kind":"pr"`} {
		t.Run(name, func(t *testing.T) {
			m := mutations[name](t)
			m.killHeld(t, "during")
			m.resume(strings.Replace(m.call, "{", "{"+extra+",", 1), "expect not repeated")
			equal(t, "times done", m.done(), 1)
		})
	}
}

func TestAnotherBranchDoesNotSettleALostPush(t *testing.T) {
	m := mutations["push"](t)
	m.killHeld(t, "before")
	m.Git("switch", "-q", "main") // the remote has this one already
	m.resume(m.call, "reject did happen")
	equal(t, "unknown", m.unknown(), true)
}

func (m mutation) killHeld(t *testing.T, when string) {
	t.Helper()
	m.hold(when)
	m.Play(m.call)
	m.killWhen(t, m.held)
	m.hold("")
}

// killInHook kills belay while it waits for a hook, just outside the two records.
func (m mutation) killInHook(t *testing.T, event string) {
	t.Helper()
	mark := m.Work + "/in-hook"
	hook := object{"type": "command", "command": "touch " + mark + "; sleep 600", "timeout": 600}
	testenv.Write(t, m.Config, map[string]string{"hooks.json": encode(object{"version": 1, "hooks": object{event: []object{{"hooks": []object{hook}}}}})})
	m.Play(m.call)
	m.killWhen(t, func() bool { return m.Exists(mark) })
	testenv.Write(t, m.Config, map[string]string{"hooks.json": ""})
}
