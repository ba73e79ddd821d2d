package lsp

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"belay/internal/config"
)

// A kind says how to run a server, and for which files.
type kind struct {
	config.LanguageServer
	// publishes is set for a server that is known to report errors unasked.
	publishes bool
	// options are its initializationOptions, as JSON.
	options string
	// pause is the longest silence within its reports on one change, if over the usual.
	pause time.Duration
	// These patterns match what changes when a package is installed: in a directory of
	// the project, and in a package cache.
	inProject, inCaches string
}

// known lists the servers that are used if they are on PATH. The first that fits wins.
func known() []kind {
	of := func(command, extensions string) config.LanguageServer {
		return config.LanguageServer{Command: strings.Fields(command), Extensions: strings.Fields(extensions)}
	}
	const python = ".venv/lib/*/site-packages venv/lib/*/site-packages"
	return []kind{
		{
			LanguageServer: of("gopls", ".go"), inProject: "go.sum", inCaches: "cache/download/*/*",
			// With these it reports on other packages at once, and says when it has finished.
			options: `{"diagnosticsDelay":"0s","verboseWorkDoneProgress":true,"staticcheck":false}`,
		},
		{LanguageServer: of("pyright-langserver --stdio", ".py .pyi"), inProject: python},
		{LanguageServer: of("ty server", ".py .pyi"), inProject: python},
		{
			LanguageServer: of("typescript-language-server --stdio", ".ts .tsx .mts .cts .js .jsx .mjs .cjs"), inProject: "node_modules node_modules/@*",
			options: `{"disableAutomaticTypingAcquisition":true}`, pause: 2 * time.Second,
		},
		{LanguageServer: of("rust-analyzer", ".rs"), inProject: "Cargo.lock", inCaches: "cache/*/*.crate", pause: 2 * time.Second},
		{LanguageServer: of("clangd", ".c .h .cc .cpp .cxx .hh .hpp .hxx")},
	}
}

// kindFor chooses the server for an extension. A configured one comes first, and the
// last entry wins.
func kindFor(cfg *config.Config, extension string) (kind, bool) {
	for _, own := range slices.Backward(cfg.LanguageServers) {
		if !slices.Contains(own.Extensions, extension) {
			continue
		}
		k, all := kind{}, known()
		if i := slices.IndexFunc(all, func(k kind) bool { return k.Command[0] == filepath.Base(own.Command[0]) }); i >= 0 {
			k = all[i]
			k.publishes = true
		}
		k.LanguageServer = own
		return k, true
	}
	for _, k := range known() {
		if slices.Contains(k.Extensions, extension) && onPath(cfg.Getenv("PATH"), k.Command[0]) {
			k.publishes = true
			return k, true
		}
	}
	return kind{}, false
}

// onPath also looks where the model can write, as in a virtual environment, since
// the program will be confined.
func onPath(path, program string) bool {
	return slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, program))
		return filepath.IsAbs(dir) && err == nil
	})
}

// watches reports whether a change to the file at path may matter to the server.
func (k kind) watches(path string) bool {
	manifests := []string{".mod", ".sum", ".work", ".toml", ".json", ".lock", ".yaml", ".cfg", ".ini"}
	return slices.Contains(k.Extensions, filepath.Ext(path)) || slices.Contains(manifests, filepath.Ext(path))
}

// language returns the protocol's name for the language of a file.
func language(path string) string {
	extension := strings.TrimPrefix(filepath.Ext(path), ".")
	return cmp.Or(map[string]string{
		"py": "python", "pyi": "python", "rs": "rust", "rb": "ruby", "cs": "csharp", "kt": "kotlin", "sh": "shellscript",
		"ts": "typescript", "mts": "typescript", "cts": "typescript", "tsx": "typescriptreact",
		"js": "javascript", "mjs": "javascript", "cjs": "javascript", "jsx": "javascriptreact",
		"h": "cpp", "cc": "cpp", "cxx": "cpp", "hh": "cpp", "hpp": "cpp", "hxx": "cpp",
	}[extension], extension)
}
