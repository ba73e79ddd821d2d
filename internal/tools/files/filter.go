package files

import (
	"cmp"
	"path"
	"strings"
)

// fileTypes has the kinds of file whose name is not simply their one extension.
var fileTypes = map[string]string{
	"c": "*.{c,h}", "cpp": "*.{cpp,cc,cxx,hpp,hh,hxx,h}", "csharp": "*.cs", "css": "*.{css,scss}", "docker": "*Dockerfile*",
	"elixir": "*.{ex,exs}", "haskell": "*.hs", "html": "*.{html,htm}", "js": "*.{js,jsx,mjs,cjs,vue}", "javascript": "*.{js,jsx,mjs,cjs,vue}",
	"kotlin": "*.{kt,kts}", "make": "{[Mm]akefile,GNUmakefile,*.mk}", "markdown": "*.{md,mdx,markdown}", "md": "*.{md,mdx,markdown}",
	"perl": "*.{pl,pm,t}", "protobuf": "*.proto", "py": "*.{py,pyi}", "python": "*.{py,pyi}", "ruby": "{*.rb,*.gemspec,Gemfile,Rakefile}",
	"rust": "*.rs", "sh": "*.{sh,bash,zsh}", "ts": "*.{ts,tsx,mts,cts}", "typescript": "*.{ts,tsx,mts,cts}", "yaml": "*.{yaml,yml}",
}

// A filter picks the files that Grep searches.
type filter struct {
	wanted, unwanted []string
	kind             string
}

// newFilter takes one glob, or several with spaces or commas between them.
func newFilter(globs, kind string) (f filter, err error) {
	list := strings.FieldsFunc(globs, func(r rune) bool { return r == ' ' || r == ',' })
	if strings.ContainsAny(globs, "{[") || len(list) > 1 && !strings.ContainsAny(list[0], "*.") {
		list = []string{globs}
	}
	for _, glob := range list {
		glob, negated := strings.CutPrefix(glob, "!")
		if glob, err = compileGlob(glob); err != nil {
			return f, err
		}
		if negated {
			f.unwanted = append(f.unwanted, glob)
		} else {
			f.wanted = append(f.wanted, glob)
		}
	}
	if kind != "" {
		f.kind, err = compileGlob(cmp.Or(fileTypes[kind], "*."+kind))
	}
	return f, err
}

// picks is given a file's path from the place searched, and from the working directory: models write both.
func (f filter) picks(rel, name string) bool {
	return (f.kind == "" || matches(f.kind, path.Base(rel))) && (f.wanted == nil || anyMatches(f.wanted, rel, name)) && !f.excludes(rel, name)
}

func (f filter) excludes(rel, name string) bool { return anyMatches(f.unwanted, rel, name) }

func anyMatches(globs []string, rel, name string) bool {
	for _, glob := range globs {
		if rooted := strings.TrimPrefix(glob, "./"); matches(rooted, rel) || matches(rooted, name) || !strings.Contains(glob, "/") && matches(glob, path.Base(rel)) {
			return true
		}
	}
	return false
}
