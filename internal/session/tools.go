package session

import (
	"context"
	"slices"
	"sync"

	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/session/transcript"
	"belay/internal/tool"
	"belay/internal/tools"
	"belay/internal/tools/bash"
	"belay/internal/tools/files"
	gittool "belay/internal/tools/git"
	"belay/internal/tools/github"
	"belay/internal/tools/lsp"
	"belay/internal/tools/mcp"
	"belay/internal/tools/python"
	"belay/internal/tools/python/cell"
	"belay/internal/tools/toolbox"
	"belay/internal/tools/web"
	"belay/internal/workspace"
)

// A toolkit holds a session's tools. One that cannot work here is not in it.
type toolkit struct {
	workspace *workspace.Workspace
	shell     *bash.Shell
	// shared are the built-in tools of the model and its subagents alike.
	shared []tool.Tool
	// files makes file tools with their own record of what has been read.
	files func() []tool.Tool
	// own are the model's alone.
	own      []tool.Tool
	exitPlan tool.Tool
	// toolbox runs the user's executables to learn what they are, so it is not
	// called while the session is read-only.
	toolbox func() []tool.Tool
	mcp     *mcp.Set
	lsp     *lsp.Set
	// python is nil without an interpreter. endTurn drops the cells' variables.
	python  *cell.Runtime
	endTurn func()
}

func (s *Session) openTools(ctx context.Context) error {
	box := s.checkout.Sandbox
	box.AskWith(s.gate.Reach)
	ws := workspace.OpenFollowing(box.Policy, workspace.Options{
		DataDir: s.cfg.DataDir, IsSecretFile: box.Guard().IsSecretFile, Authored: box.Guard().Authored, Redactor: s.redactor, Hide: s.gate.Rules.Hides, Temp: box,
		Trace: func(text string) { box.Guard().Trace(ctx, text, s.wasSent) },
	})
	s.library = loadLibrary(s.cfg, ws, s.gate.Rules, s.warn)
	life, end := context.WithCancel(ctx)
	k := &toolkit{
		workspace: ws, shell: &bash.Shell{Sandbox: box, Redactor: s.redactor},
		toolbox: sync.OnceValue(func() []tool.Tool { return toolbox.Tools(life, s.cfg, s.warn) }),
		mcp:     mcp.Start(life, s.cfg, box, s.redactor, s.warn),
	}
	s.toolkit, s.gate.News = k, k.shell.News
	s.gate.Window = func() int { return s.model.Load().context.Window }
	s.onClose(func() error {
		k.mcp.Close()
		end()
		return nil
	})
	k.lsp = lsp.New(lsp.Options{
		Config: s.cfg, Workspace: ws, Hide: s.gate.Rules.Hides, Warn: s.warn,
		OpenSandbox: s.checkout.OpenInspection, Caches: s.checkout.PackageCaches,
	})
	s.onClose(k.lsp.Close)
	k.files = func() (defs []tool.Tool) {
		for _, def := range files.Tools(ws) {
			defs = append(defs, s.afterSecretScan(life, def))
		}
		return defs
	}
	k.shared = k.files()
	if box.Tier() != sandbox.None || box.Policy().Mode() == policy.FullAccess {
		k.shared = append(k.shell.Tools(), k.shared...)
	}
	if _, err := box.Policy().LookPath("git"); err == nil && box.Tier() != sandbox.None {
		k.shared = append(k.shared, gittool.Tool(box, s.gate.Rules.Hides))
	}
	if def, ok := web.Tool(s.cfg, box); ok {
		k.shared = append(k.shared, def)
	}
	if def, ok := github.Tool(s.cfg, box, s.redactor); ok {
		k.shared = append(k.shared, def)
	}
	k.shared = append(k.shared, tools.Access(box.Policy, s.checkout.Allow))
	if len(s.library.Offered()) > 0 {
		k.shared = append(k.shared, tools.Skill(s.loadSkill))
	}
	k.python, _ = cell.Find(box, s.cfg.UnsafeUnconfinedCells) // doctor says why there is none
	k.own, k.endTurn = s.cells()
	k.own = append(k.own, tools.Todo(s.log.Todos, s.setTodos), s.taskTool())
	if s.opts.Person != nil {
		k.own = append(k.own, tools.Ask(s.gate.Ask))
	}
	k.exitPlan = tools.ExitPlan(func() error { return s.setPlan(false) })
	return nil
}

// forSubagent returns the shared tools for a conversation that has read no file yet.
func (k *toolkit) forSubagent() []tool.Tool {
	shared := slices.Clone(k.shared)
	for _, def := range k.files() {
		shared[slices.IndexFunc(shared, func(t tool.Tool) bool { return t.Name == def.Name })] = def
	}
	return shared
}

// afterSecretScan makes a file tool wait until the secrets that have appeared are
// known, so that a hard link to one is refused.
func (s *Session) afterSecretScan(ctx context.Context, def tool.Tool) tool.Tool {
	plan := def.Plan
	def.Plan = func(call tool.Call) (tool.Action, error) {
		if err := s.checkout.Sandbox.Guard().Sync(ctx); err != nil {
			return tool.Action{}, err
		}
		return plan(call)
	}
	return def
}

// cells returns a Python tool with variables of its own, if there is a Python, and
// a function that ends its worker.
func (s *Session) cells() (tools []tool.Tool, reset func()) {
	if s.toolkit.python == nil {
		return nil, func() {}
	}
	limits := s.cfg.Limits
	kernel := &cell.Kernel{
		Runtime: s.toolkit.python, Redactor: s.redactor, Unconfined: s.cfg.UnsafeUnconfinedCells,
		Limits: cell.Limits{WallSecs: limits.CellWallSecs, CPUSecs: limits.CellCPUSecs, MemoryMB: limits.CellMemoryMB},
	}
	return []tool.Tool{python.Tool(kernel, python.Session{Planning: s.plan.Load, Message: s.notice})}, kernel.Reset
}

// tools lists the model's tools, in a stable order.
func (s *Session) tools() []tool.Tool {
	own := s.toolkit.own
	if s.plan.Load() {
		own = append(slices.Clip(own), s.toolkit.exitPlan)
	}
	return s.toolsWith(s.toolkit.shared, own)
}

func (s *Session) toolsWith(shared, own []tool.Tool) []tool.Tool {
	all := slices.Concat(shared, own, s.toolkit.mcp.Tools())
	if s.mode() == gate.Build {
		all = append(all, s.toolkit.toolbox()...)
	}
	if all = s.toolkit.lsp.Attach(all); s.opts.Withhold != nil {
		all = slices.DeleteFunc(all, s.opts.Withhold)
	}
	// The model is spared its schema. A call that it makes all the same is told of the rule.
	for i := range all {
		all[i].Deferred = all[i].Deferred || s.gate.Rules.DeniesTool(all[i].Name)
	}
	return all
}

func (s *Session) loadSkill(name string) (string, error) {
	text, err := s.library.SkillText(name)
	if err == nil {
		s.Emit(event.Event{Type: event.Context, Source: "skill", Name: name})
	}
	return text, err
}

func (s *Session) setTodos(todos []event.Todo) error {
	if err := s.log.Append(transcript.Record{Type: transcript.TypeTodos, Todos: todos}); err != nil {
		return err
	}
	s.Emit(event.Event{Type: event.Todos, Tasks: s.log.Todos()})
	return nil
}
