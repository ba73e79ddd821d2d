package undo

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/internal/event"
	"belay/internal/git"
)

var (
	sequences     = flag.Uint64("sequences", 40, "how many sequences TestAgainstAModel runs")
	firstSequence = flag.Uint64("first-sequence", 0, "the seed of the first")
)

// A world maps each file to its content, and each branch to its commit. What is absent is "".
type world map[string]string

const branchPrefix = ".git/refs/heads/"

var (
	modelFiles    = []string{"a", "b", "d/a", "d/b", "e/a", "node_modules/p/a", "node_modules/p/b", "node_modules/q/a"}
	modelDirs     = [][2]string{{"d", "e"}, {"e", "d"}, {"node_modules/p", "node_modules/q"}, {"node_modules/q", "d"}, {"e", "node_modules/p"}}
	modelBranches = []string{branchPrefix + "x", branchPrefix + "y"}
)

// An effect is what a turn has done to one path.
type effect struct {
	first, last string
	// given are all the contents that the turn gave it. If a person brings one back between two scans, nothing shows that.
	given []string
	// mixed says that a person wrote the path too, after the turn had. Undo may then refuse.
	mixed bool
	// blurred says that belay could not know that, so that a person's version may be taken back. It must stay reachable.
	blurred bool
}

// A modelMove takes some paths from one content to another.
type modelMove struct {
	turn     int
	from, to world
	effects  map[string]*effect
}

// A model plays commands, file tools, jobs and a person against a store, and says what undo must do.
type model struct {
	*commands
	t       *testing.T
	r       *rand.Rand
	commits []string
	trace   []string

	now   world
	turns []map[string]*effect // the changes in effect, of each turn
	redos []modelMove
	// mine is what the person wrote, and owed what of that someone else has destroyed.
	mine, owed map[string]bool
	written    int
	inCommand  map[string]bool // the paths that commands have changed since the last scan
	moved      bool            // a directory was renamed, and nothing has looked at it yet
}

func TestAgainstAModel(t *testing.T) {
	repository := newFixture(t, "git init -q --template= -b main; for i in 1 2 3; do git commit -q --allow-empty -m $i; done")
	commits := strings.Fields(repository.sh("git rev-list main"))
	for seed := *firstSequence; seed < *firstSequence+*sequences; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			f := emptyFixture(t)
			m := &model{t: t, r: rand.New(rand.NewPCG(seed, 1)), now: world{}, mine: map[string]bool{}, owed: map[string]bool{}}
			if m.r.IntN(4) == 0 {
				must(t, os.CopyFS(f.dir+"/.git", os.DirFS(repository.dir+"/.git")))
				m.commits = commits
			}
			f.noWatcher = m.commits == nil && m.r.IntN(8) == 0
			m.commands = f.brokered()
			defer func() {
				if t.Failed() {
					t.Log("\n" + strings.Join(m.trace, "\n"))
				}
			}()
			m.play()
		})
	}
}

func (m *model) note(words ...any) { m.trace = append(m.trace, fmt.Sprintf("%.24q", words)) }

func (m *model) play() {
	for range 4 {
		m.person()
	}
	for range 8 {
		switch m.r.IntN(10) {
		case 0, 1, 2, 3:
			m.playTurn()
		case 4:
			m.person()
		case 5, 6, 7:
			m.playUndo()
		case 8:
			m.playRedo()
		case 9:
			m.playRestore()
		}
	}
	m.checkOwed()
	must(m.t, m.store.Close())
}

func pick[T any](m *model, list []T) T { return list[m.r.IntN(len(list))] }

func (m *model) content() string {
	m.written++
	content := fmt.Sprintf("%d\n", m.written)
	if m.r.IntN(24) == 0 {
		return strings.Repeat(content, looseSize/len(content)+1)
	}
	return content
}

// set notes a change by anyone but the person.
func (m *model) set(path, content string) {
	if m.mine[m.now[path]] {
		m.owed[m.now[path]] = true
	}
	m.now[path] = content
}

// did notes a change by the turn that is recording.
func (m *model) did(path, content string) {
	effects := m.turns[len(m.turns)-1]
	if m.now[path] == content {
		return
	}
	if effects[path] == nil {
		effects[path] = &effect{first: m.now[path]}
	}
	m.set(path, content)
	effects[path].last, effects[path].given = content, append(effects[path].given, content)
	if m.inCommand != nil {
		m.inCommand[path] = true
	}
}

func (m *model) put(path, content string) {
	path = filepath.Join(m.f.dir, path)
	if content == "" {
		must(m.t, os.RemoveAll(path))
		return
	}
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	if m.r.IntN(2) == 0 { // as many editors save
		must(m.t, errors.Join(os.WriteFile(path+".new", []byte(content), 0o644), os.Rename(path+".new", path)))
	} else {
		must(m.t, os.WriteFile(path, []byte(content), 0o644))
	}
}

func (m *model) person() {
	path, content := pick(m, modelFiles), ""
	switch n := m.r.IntN(8); {
	case m.commits != nil && n == 0:
		m.note("person collects")
		m.f.sh(pick(m, []string{"git gc -q", "git pack-refs --all", "git pack-refs --all"}))
		return
	case m.commits != nil && n == 1:
		path, content = pick(m, modelBranches), pick(m, m.commits)
		m.f.sh("git update-ref " + path[len(".git/"):] + " " + content)
	case n == 2:
		m.put(path, "")
	default:
		content = m.content()
		m.mine[content] = true
		m.put(path, content)
	}
	m.note("person", path, content)
	if m.inCommand != nil && m.now[path] != content {
		effects := m.turns[len(m.turns)-1]
		if m.moved && effects[path] == nil {
			effects[path] = &effect{first: m.now[path], last: m.now[path]}
		}
		if e := effects[path]; e != nil {
			e.mixed, e.blurred = true, e.blurred || m.moved || m.inCommand[path] && m.f.noWatcher || slices.Contains(e.given, content)
		}
	}
	if m.now[path] != content {
		delete(m.mine, m.now[path]) // they have replaced it themselves
	}
	m.now[path] = content
}

// act is one change by a command or a job.
func (m *model) act() {
	path, other := pick(m, modelFiles), pick(m, modelFiles)
	switch n := m.r.IntN(8); {
	case n == 0 && m.commits != nil:
		m.moveBranch(pick(m, modelBranches), pick(m, append([]string{""}, m.commits...)))
	case n == 1:
		m.moveDir(pick(m, modelDirs))
	case n <= 3 && m.now[path] != "":
		m.note("remove", path)
		m.remove(path)
		m.did(path, "")
	case n == 4 && m.now[path] != "" && path != other:
		m.note("rename", path, other)
		m.rename(path, other)
		m.did(other, m.now[path])
		m.did(path, "")
	default:
		content := m.content()
		if m.note("write", path, content); n == 5 {
			m.write(path+".tmp", content)
			m.rename(path+".tmp", path)
		} else {
			m.write(path, content)
		}
		m.did(path, content)
	}
}

func (m *model) moveDir(dirs [2]string) {
	from, to := dirs[0], dirs[1]
	_, missing := os.Stat(filepath.Join(m.f.dir, from))
	if _, free := os.Stat(filepath.Join(m.f.dir, to)); missing != nil || free == nil {
		return
	}
	m.note("rename", from, to)
	m.rename(from, to)
	for path, content := range maps.Clone(m.now) {
		if rest, ok := strings.CutPrefix(path, from+"/"); ok && content != "" {
			m.did(to+"/"+rest, content)
			m.did(path, "")
		}
	}
	if m.moved = m.moved || m.r.IntN(2) == 0 || m.f.noWatcher; !m.moved {
		m.pause()
	}
}

// moveBranch writes the files that git would.
func (m *model) moveBranch(path, commit string) {
	m.note("branch", path, commit)
	var c cursor
	defer c.Close()
	files, err := git.EditRefs(c.reader(m.f.dir+"/.git"), git.Refs{path[len(".git/"):]: commit})
	must(m.t, err)
	for _, rel := range slices.Sorted(maps.Keys(files)) {
		if files[rel] != nil {
			m.write(".git/"+rel+".lock", string(files[rel]))
			m.rename(".git/"+rel+".lock", ".git/"+rel)
		} else if c.peek(m.f.dir+"/.git/"+rel).Kind == regular {
			m.remove(".git/" + rel)
		}
	}
	m.pause()
	m.did(path, commit)
}

func (m *model) playTurn() {
	m.note("turn")
	m.turns, m.inCommand, m.moved = append(m.turns, map[string]*effect{}), map[string]bool{}, false
	turn := m.store.Begin(Meta{Number: m.store.Reserve(len(m.turns))})
	// Each turn leaves a file, so that it is the one that undo means.
	m.edit(turn, fmt.Sprint("turn", len(m.turns)))
	m.redos = nil
	var stopJob func()
	for range 1 + m.r.IntN(4) {
		switch n := m.r.IntN(8); {
		case n == 0:
			m.edit(turn, pick(m, modelFiles))
		case n == 1:
			m.person()
		case n == 2 && stopJob != nil:
			m.act()
		default:
			m.note("command")
			must(m.t, turn.Before(m.t.Context(), nil))
			stop := m.start()
			m.interleave()
			if m.r.IntN(12) == 0 {
				m.kill(turn)
				return
			}
			if n == 3 && stopJob == nil {
				m.note("it lives on")
				stopJob = stop
			} else {
				stop()
			}
			turn.After(nil)
		}
	}
	m.note("end")
	_, err := turn.End()
	if must(m.t, err); stopJob != nil {
		m.interleave()
		stopJob()
	}
	_, err = m.store.Settle()
	must(m.t, err)
	if m.inCommand = nil; m.r.IntN(3) == 0 {
		must(m.t, m.store.Close())
		m.reopen()
	}
}

func (m *model) interleave() {
	for range m.r.IntN(5) {
		if m.r.IntN(3) == 0 {
			m.person()
		} else {
			m.act()
		}
	}
}

func (m *model) edit(turn *Turn, path string) {
	paths, content := []string{filepath.Join(m.f.dir, path)}, m.content()
	m.note("edit", path, content)
	must(m.t, turn.Before(m.t.Context(), paths))
	m.put(path, content)
	turn.After(paths)
	m.did(path, content)
}

func (m *model) kill(turn *Turn) {
	m.note("kill")
	kill(turn)
	for path := range m.inCommand {
		e := m.turns[len(m.turns)-1][path]
		e.blurred = e.blurred || e.mixed // the watcher's word died with belay
	}
	m.inCommand = nil
	m.reopen()
	_, err := m.store.Status()
	must(m.t, err)
}

func (m *model) reopen() {
	if m.store.Watcher != nil {
		m.store.Watcher.Close()
	}
	m.commands = m.f.brokered()
}

// disk returns the world as it is.
func (m *model) disk() world {
	w := world{}
	must(m.t, filepath.WalkDir(m.f.dir, func(path string, entry os.DirEntry, err error) error {
		if entry.Name() == ".git" {
			return filepath.SkipDir
		}
		if content, err := os.ReadFile(path); err == nil {
			w[path[len(m.f.dir)+1:]] = string(content)
		}
		return err
	}))
	var c cursor
	defer c.Close()
	refs, err := git.ReadRefs(c.reader(m.f.dir+"/.git"), []string{"refs/heads/x", "refs/heads/y"})
	must(m.t, err)
	for _, path := range modelBranches {
		w[path] = refs[path[len(".git/"):]]
	}
	return w
}

// expect checks the disk against what the model has, but for the paths in want, and those in free, which may be anything.
func (m *model) expect(want world, free map[string]bool) (did modelMove) {
	did = modelMove{from: world{}, to: world{}}
	disk := m.disk()
	paths := maps.Clone(disk)
	maps.Copy(paths, m.now)
	maps.Copy(paths, want)
	for path := range paths {
		content, ok := want[path]
		if !ok {
			content = m.now[path]
		}
		if disk[path] != content && !free[path] {
			m.t.Fatalf("%s is %.20q, want %.20q", path, disk[path], content)
		}
		if disk[path] != m.now[path] {
			did.from[path], did.to[path] = m.now[path], disk[path]
			m.set(path, disk[path])
		}
	}
	return did
}

// refused checks an error against the conflicts that there must be and may be, and reports whether there was one.
func (m *model) refused(err error, force, certain, possible bool) bool {
	_, conflict := errors.AsType[*ConflictError](err)
	if err != nil && (!conflict || force || !certain && !possible) || err == nil && certain && !force {
		m.t.Fatalf("got %v; a conflict is certain: %v, possible: %v", err, certain, possible)
	}
	if conflict {
		m.expect(nil, nil)
	}
	return conflict
}

func (m *model) playUndo() {
	turn := len(m.turns) - 1
	for turn >= 0 && len(m.turns[turn]) == 0 {
		turn--
	}
	r := event.UndoRequest{Force: m.r.IntN(3) == 0}
	if turn < 0 {
		if _, err := m.store.Undo(r); !errors.Is(err, ErrNothingToUndo) {
			m.t.Fatalf("with nothing to undo: %v", err)
		}
		return
	}
	effects := maps.Clone(m.turns[turn])
	if path := pick(m, modelFiles); len(effects) > 1 && effects[path] != nil && !effects[path].mixed && effects[path].first != effects[path].last && m.alone(effects, path) {
		r.Paths, effects = []string{filepath.Join(m.f.dir, path)}, map[string]*effect{path: effects[path]}
	}
	want, free, certain, possible := world{}, map[string]bool{}, false, false
	for path, e := range effects {
		switch {
		case e.mixed:
			// A person's version that came last stays, unless undo is forced.
			possible, free[path] = true, r.Force || e.blurred || m.now[path] == e.last
		case e.first != e.last:
			want[path], certain = e.first, certain || m.now[path] != e.last && m.now[path] != e.first
		}
	}
	m.note("undo", fmt.Sprint(r.Force), r.Paths)
	if _, err := m.store.Undo(r); m.refused(err, r.Force, certain, possible) {
		return
	}
	did := m.expect(want, free)
	did.turn, did.effects = turn, effects
	m.redos = append(m.redos, did)
	maps.DeleteFunc(m.turns[turn], func(path string, _ *effect) bool { return effects[path] != nil })
}

// alone reports whether the turn has moved nothing to or from path. Undo takes both ends of a move back together.
func (m *model) alone(effects map[string]*effect, path string) bool {
	own := effects[path]
	for other, e := range effects {
		if other != path && (e.mixed || e.first != "" && e.first == own.last || e.last != "" && e.last == own.first) {
			return false
		}
	}
	return true
}

func (m *model) playRedo() {
	force := m.r.IntN(3) == 0
	m.note("redo", fmt.Sprint(force))
	_, err := m.store.Redo(force)
	if len(m.redos) == 0 {
		if !errors.Is(err, ErrNothingToRedo) {
			m.t.Fatalf("with nothing to redo: %v", err)
		}
		return
	}
	last, certain := m.redos[len(m.redos)-1], false
	for path := range last.from {
		certain = certain || m.now[path] != last.to[path] && m.now[path] != last.from[path]
	}
	if m.refused(err, force, certain, false) {
		return
	}
	did := m.expect(last.from, nil)
	for path, e := range last.effects {
		if was, changed := did.from[path]; changed && was != last.to[path] {
			e.first = was // what a forced redo overwrote comes back with the next undo
		}
	}
	maps.Copy(m.turns[last.turn], last.effects)
	m.redos = m.redos[:len(m.redos)-1]
}

func (m *model) playRestore() {
	path := pick(m, modelFiles)
	versions, err := m.store.Versions(filepath.Join(m.f.dir, path))
	if must(m.t, err); len(versions) == 0 {
		return
	}
	v := pick(m, versions)
	m.note("restore", path, string(v.Origin))
	_, err = m.store.Restore(v.ID)
	must(m.t, err)
	was := m.now[path]
	if m.expect(nil, map[string]bool{path: true}); int64(len(m.now[path])) != v.Size {
		m.t.Fatalf("%s has %d bytes, want %d", path, len(m.now[path]), v.Size)
	}
	if m.now[path] != was {
		m.turns, m.redos = append(m.turns, map[string]*effect{path: {first: was, last: m.now[path]}}), nil
	}
}

// checkOwed requires each version of the person's that someone else destroyed to be on the disk, or among those that `belay log` lists.
func (m *model) checkOwed() {
	reachable := map[sum]bool{}
	for _, content := range m.disk() {
		reachable[sha256.Sum256([]byte(content))] = true
	}
	must(m.t, m.store.read(func(tr *tracker) error {
		for h, err := range tr.archive.turns() {
			must(m.t, err)
			for _, v := range h.versions(func(string) bool { return true }) {
				content, err := tr.blobs.read(v.state)
				must(m.t, err)
				reachable[sha256.Sum256(content)] = true
			}
		}
		return nil
	}))
	for content := range m.owed {
		if m.mine[content] && !reachable[sha256.Sum256([]byte(content))] {
			m.t.Errorf("the person's %.20q is lost", content)
		}
	}
}
