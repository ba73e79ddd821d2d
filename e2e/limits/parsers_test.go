package limits

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/config"
	"belay/internal/gate/hooks"
	"belay/internal/gate/judge/eval"
	"belay/internal/gate/rules"
	"belay/internal/learn/pack"
	"belay/internal/llm"
	"belay/internal/llm/provider"
	"belay/internal/policy"
	"belay/internal/secret"
	"belay/internal/session/prompts"
	"belay/internal/testenv"
	"belay/internal/tool"
	"belay/internal/tools/mcp"
	"belay/internal/tools/toolbox"
	"belay/internal/tools/web/fetch"
)

// A parser puts text where belay would find it, and returns the work of reading it.
type parser func(b *testing.B, text string) (parse func() error)

// user returns the options of a user whose configuration directory holds files.
func user(b *testing.B, files map[string]string) config.Options {
	dir := testenv.Dir(b)
	testenv.Write(b, filepath.Join(dir, "config"), files)
	testenv.Write(b, dir, map[string]string{"repo/README": ""})
	return config.Options{Dir: filepath.Join(dir, "repo"), Env: []string{
		"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "BELAY_CONFIG_DIR=" + filepath.Join(dir, "config"),
	}}
}

// configured writes the named file, and loads the configuration before each use.
func configured(name string, use func(*testing.B, *config.Config) error) parser {
	return func(b *testing.B, text string) func() error {
		options := user(b, map[string]string{name: text})
		return func() error {
			cfg, err := config.Load(options)
			if err != nil {
				return err
			}
			return use(b, cfg)
		}
	}
}

func useSettings(*testing.B, *config.Config) error { return nil }

func useHooks(_ *testing.B, cfg *config.Config) error {
	_, err := hooks.New(cfg, "", "", nil)
	return err
}

func useServers(_ *testing.B, cfg *config.Config) error {
	servers, _ := mcp.Servers(cfg)
	return servers[0].Err
}

func useCommand(b *testing.B, cfg *config.Config) error {
	none := func(string, int64) ([]byte, error) { return nil, os.ErrNotExist }
	prompts.Load(cfg, none, func(warning string) { b.Fatal(warning) }).Expand("/c some words")
	return nil
}

func corpus(b *testing.B, text string) func() error {
	dir := testenv.Dir(b)
	testenv.Write(b, dir, map[string]string{"corpus": text})
	return func() error { _, err := eval.Load(filepath.Join(dir, "corpus")); return err }
}

func dotenv(_ *testing.B, text string) func() error {
	return func() error {
		r := secret.NewRedactor()
		r.AddFile(".env", secret.Always, []byte(text))
		r.String(text)
		return nil
	}
}

// course takes a manifest and its quests, with a form feed between each two.
func course(_ *testing.B, text string) func() error {
	parts := strings.Split(text, "\f")
	files := pack.Files{pack.Manifest: parts[0]}
	for _, quest := range parts[1:] {
		files[strings.Fields(quest)[2]+".md"] = quest
	}
	return func() error { _, err := pack.Parse("p", files); return err }
}

func yaml(_ *testing.B, text string) func() error {
	return func() error { _, err := pack.DecodeYAML(text, 0); return err }
}

func arguments(_ *testing.B, text string) func() error {
	return func() error { _, err := llm.RepairArgs(text); return err }
}

func command(b *testing.B, text string) func() error {
	cfg, err := config.Load(user(b, nil))
	testenv.Must(b, err)
	p, err := policy.New(policy.Options{Mode: policy.WorkspaceWrite, Dir: cfg.Dir, Home: cfg.Home, DataDir: cfg.DataDir, ConfigDir: cfg.ConfigDir})
	testenv.Must(b, err)
	set, err := rules.New([]rules.Rule{{Action: rules.Deny, Tool: "Bash", Pattern: "terraform *"}}, p)
	testenv.Must(b, err)
	return func() error {
		if d := set.Decide("Bash", tool.Effect{Command: text}); d.Action == rules.Deny {
			b.Fatalf("%+v", d)
		}
		return nil
	}
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func reply(api string) parser {
	return func(b *testing.B, text string) func() error {
		address := serve(b, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
		model, err := provider.New(llm.Endpoint{API: api, BaseURL: address})
		testenv.Must(b, err)
		return func() error {
			_, err := model.Stream(b.Context(), &llm.Request{NoRetry: true}, llm.Observer{})
			return err
		}
	}
}

func page(b *testing.B, text string) func() error {
	u, err := url.Parse(serve(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, text)
	}))
	testenv.Must(b, err)
	f := fetch.Fetcher{Transport: &http.Transport{DisableCompression: true}}
	return func() error { _, err := f.Fetch(b.Context(), u, nil); return err }
}

func description(b *testing.B, text string) func() error {
	cfg, err := config.Load(user(b, map[string]string{"tools/t": "#!/bin/sh\ncat \"$0.txt\"", "tools/t.txt": text}))
	testenv.Must(b, err)
	return func() error {
		if _, problems := toolbox.Discover(b.Context(), cfg); len(problems) > 0 {
			return problems[0]
		}
		return nil
	}
}

func schema(b *testing.B, text string) func() error {
	client := mcp.NewClient(&mcp.Server{URL: serve(b, mcpServer(text, ""))}, mcp.Host{Getenv: func(string) string { return "" }})
	b.Cleanup(client.Close)
	return func() error { _, err := client.Tools(b.Context()); return err }
}
