package manual_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/testenv"
)

func commands(r *reader) {
	r.Commit(files{".belay/commands/review.md": r.block("argument-hint"), ".belay/skills/release/SKILL.md": r.block("name: release"),
		".belay/agents/auditor.md": r.block("tools: Read")})
	r.Play("expect Review parser.go. Look most closely at error handling. Change nothing.",
		call("Skill", "name", "release"), "expect 1. Run the tests.",
		call("Task", "agent", "auditor", "prompt", "audit"), "bash true", "expect not offered", "say Sound.", "expect Sound.")
	r.run("/review").Want(0)
	r.require(strings.Contains(r.Model.Requests()[0].Body, "Cut a release."), "the model always sees the skill's description")
}

func hooks(r *reader) {
	testenv.Need(r.t, "jq")
	r.standIn("tracker")
	testenv.Write(r.t, r.Config, files{"hooks.json": r.block(`"PreToolUse"`), "tools/ticket": r.block("TOOLBOX_ACTION")})
	testenv.Write(r.t, r.Home, files{"bin/guard.sh": r.block("DROP TABLE")})
	r.turn("bash echo 'DROP TABLE users' >dropped", "expect Write a migration instead.", "bash echo SELECT >selected",
		`call tb__ticket {"id":7}`, "expect ran tracker show 7")
	r.require(!r.Exists("dropped") && r.Exists("selected"), "the hook blocks only what it should")
}

func mcpServers(r *reader) {
	testenv.Need(r.t, "mcp-server-filesystem")
	tracker := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, nil)
	mcp.AddTool(tracker, &mcp.Tool{Name: "add_comment"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Commented."}}}, nil, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tracker }, nil)
	url := r.serve(handler.ServeHTTP)

	r.Commit(files{"notes.txt": "In the checkout.\n"})
	r.run("add files").Want(0)
	r.run("add tracker", "https://mcp.tracker.example", url).Want(0)
	r.run("mcp list").Want(0, "files", "tracker")
	r.settings(r.block("[[rules]]"))
	r.turn(call("mcp__files__read_text_file", "path", r.Path("notes.txt")), "expect In the checkout.",
		call("mcp__files__write_file", "path", r.Path("new.txt"), "content", "x"), "expect approval",
		call("mcp__tracker__add_comment"), "expect Commented.").Want(0, "undo cannot take back this remote effect")
	r.run("mcp remove").Want(0)
}

// authorized serves only those who bear the made-up key.
func (r *reader) authorized(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer "+madeUpKey {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next(w, req)
	}
}

func github(r *reader) {
	api := http.NewServeMux()
	api.HandleFunc("GET /api/v3/repos/team/stats/issues", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"number":1,"title":"Login fails","state":"open"}]`)
	})
	remote := filepath.Join(r.Work, "team", "stats.git")
	r.Git("init", "-q", "--bare", remote)
	r.Git("remote", "add", "origin", remote)
	r.Setenv("WORK_PAT", madeUpKey)
	r.settings(r.block("[[rules]]") + r.block("[github]", "https://ghe.example", r.serve(r.authorized(api.ServeHTTP))))

	push := call("GitHub", "action", "push")
	r.turn(call("GitHub", "action", "list"), "expect Login fails", push, "expect Refused", "bash git switch -c fix-login", push, "expect Pushed")
	r.require(r.Git("-C", remote, "branch", "--format=%(refname:short)") == "fix-login", "only the rule's branch is pushed")
}

func network(r *reader) {
	service := r.serve(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "The database.") })
	r.turn("bash curl -s "+service, "expect belay allow --host localhost:")
	r.settings(r.block("allow_hosts", "5432", service[strings.LastIndex(service, ":")+1:]))
	r.turn("bash curl -s "+service, "expect The database.")

	r.settings(r.block("sandbox.credentials"))
	r.Setenv("STRIPE_KEY", madeUpKey)
	dummy := r.Run("exec", "--", "printenv", "STRIPE_KEY").Want(0).Stdout
	r.require(len(dummy) == len(madeUpKey+"\n") && !strings.Contains(dummy, madeUpKey), "commands see a dummy of the same shape")
}

func web(r *reader) {
	numeric := r.serve(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "The development server.") })
	named := r.replace(numeric, "127.0.0.1", "localhost")
	// The rule's host becomes one that no resolver is asked about.
	r.settings(r.block("allow_private", "localhost:3000", strings.TrimPrefix(named, "http://"), "pastebin.example", "pastebin.localhost"))
	r.turn(call("WebFetch", "url", named), "expect The development server.",
		call("WebFetch", "url", numeric), "expect allow_private",
		call("WebFetch", "url", r.replace(named, "localhost", "a.pastebin.localhost")), "expect approval")
}
