package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// dataKeys say how a repository is stored and how its files are checked out. None names a program,
// and they are all that a scratch repository takes over from the user's configuration.
const dataKeys = `extensions.objectformat extensions.refstorage core.sharedrepository core.logallrefupdates user.name user.email
	core.autocrlf core.eol core.filemode core.symlinks core.ignorecase core.precomposeunicode core.attributesfile
	core.sparsecheckout core.sparsecheckoutcone index.sparse index.version`

// A Host runs git outside any sandbox, and so never under the configuration of a repository or of the user.
type Host struct {
	Program string
	Env     []string // the user's; git gets only what it needs to start
	TempDir string   // for scratch repositories; no command of the model may be able to write there
}

func (h Host) getenv(name string) string {
	for _, pair := range slices.Backward(h.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// runner runs git in dir, with env added. Without HOME, git finds no settings of the user's.
func (h Host) runner(dir string, env ...string) Runner {
	for _, name := range []string{"PATH", "DEVELOPER_DIR", "GIT_EXEC_PATH"} {
		if value := h.getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return Runner{start: func(ctx context.Context, c Command) (Output, error) {
		var stdout, stderr strings.Builder
		cmd := exec.CommandContext(ctx, h.Program, c.Args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = cmp.Or(c.Dir, dir), &stdout, &stderr
		cmd.Env = slices.Concat([]string{"GIT_CONFIG_NOSYSTEM=1"}, env, c.Env)
		err := cmd.Run()
		if _, exited := errors.AsType[*exec.ExitError](err); exited {
			err = nil
		}
		return Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}, err
	}}
}

// Init makes a repository of dir, which belay has just filled, and commits all in it on the branch main.
func (h Host) Init(ctx context.Context, dir, author, email, message string) error {
	r := h.runner(dir).With("-c", "init.defaultBranch=main", "-c", "user.name="+author, "-c", "user.email="+email, "-c", "maintenance.auto=false")
	for _, args := range [][]string{{"init", "-q"}, {"add", "-A"}, {"commit", "-q", "-m", message}} {
		if _, err := r.Do(ctx, Command{Args: args}); err != nil {
			return err
		}
	}
	return nil
}

// MakeEmpty makes the git directory dir, with no objects and no refs. It can hold objects of the
// same format as the id like, and has the given settings.
func MakeEmpty(dir, like string, settings ...Setting) error {
	config := "[core]\n\trepositoryformatversion = 1\n"
	if isSHA256(like) {
		config += "[extensions]\n\tobjectformat = sha256\n"
	}
	for _, s := range settings {
		config += s.Text()
	}
	return cmp.Or(
		os.MkdirAll(dir+"/objects/info", 0o700),
		os.Mkdir(dir+"/refs", 0o700),
		os.WriteFile(dir+"/HEAD", []byte("ref: refs/heads/unborn\n"), 0o600),
		os.WriteFile(dir+"/config", []byte(config), 0o600),
	)
}

// inScratch calls use with a scratch repository in which the names in shared are links to those in commonDir.
func (h Host) inScratch(commonDir, like, shared string, settings []Setting, use func(scratch string) error) error {
	if err := os.MkdirAll(h.TempDir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(h.TempDir, "git-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := cmp.Or(MakeEmpty(dir, like, settings...), os.Mkdir(dir+"/info", 0o700)); err != nil {
		return err
	}
	for name := range strings.FieldsSeq(shared) {
		// Another git may pack the refs at any moment.
		if target, link := filepath.Join(commonDir, name), filepath.Join(dir, name); exists(target) || name == "packed-refs" {
			if err := cmp.Or(os.RemoveAll(link), os.Symlink(target, link)); err != nil {
				return err
			}
		}
	}
	return use(dir)
}

// ReadBlob returns the content of a blob of the repository in commonDir.
func (h Host) ReadBlob(ctx context.Context, commonDir, id string) (content []byte, err error) {
	err = h.inScratch(commonDir, id, "objects", nil, func(scratch string) error {
		out, err := h.runner(scratch, "GIT_DIR="+scratch).Run(ctx, Command{Args: []string{"cat-file", "blob", id}})
		if content = []byte(out.Stdout); err != nil || !IsBlob(content, id) {
			return fmt.Errorf("git no longer has object %s", id)
		}
		return nil
	})
	return content, err
}

// Missing returns those of ids that the repository in commonDir does not have.
func (h Host) Missing(ctx context.Context, commonDir string, ids []string) (missing []string, err error) {
	for some := range slices.Chunk(ids, 500) {
		err := h.inScratch(commonDir, some[0], "objects", nil, func(scratch string) error {
			// Of a tag it prints the tag too, and of a commit no tree.
			args := []string{"rev-list", "--no-walk", "--ignore-missing", "--objects", "--filter=tree:0"}
			found, err := h.runner(scratch, "GIT_DIR="+scratch).Ask(ctx, append(args, some...)...)
			missing = append(missing, slices.DeleteFunc(slices.Clone(some), func(id string) bool { return strings.Contains(found, id) })...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// dataSettings returns the values of dataKeys that are in force for a checkout. This is the one run
// of git on the host that reads the user's configuration, and all it does is print it.
func (h Host) dataSettings(ctx context.Context, dirs Dirs) ([]Setting, error) {
	home := h.getenv("HOME")
	configHome := cmp.Or(h.getenv("XDG_CONFIG_HOME"), home+"/.config")
	env := []string{"GIT_DIR=" + dirs.Dir, "HOME=" + home, "XDG_CONFIG_HOME=" + configHome, "GIT_CONFIG_NOSYSTEM=0"}
	env = append(env, slices.DeleteFunc(slices.Clone(h.Env), func(pair string) bool { return !strings.HasPrefix(pair, "GIT_CONFIG_") })...)
	list, err := h.runner("/", env...).Ask(ctx, "config", "-z", "--list")
	settings := []Setting{{Section: "core", Key: "attributesfile", Value: configHome + "/git/attributes"}}
	for record := range strings.SplitSeq(list, "\x00") {
		name, value, hasValue := strings.Cut(record, "\n")
		if !slices.Contains(strings.Fields(dataKeys), name) {
			continue
		}
		if !hasValue {
			value = "true"
		} else if strings.HasPrefix(value, "~/") {
			value = home + value[1:]
		}
		section, key, _ := strings.Cut(name, ".")
		settings = append(settings, Setting{Section: section, Key: key, Value: value})
	}
	return settings, err
}
