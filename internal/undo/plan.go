package undo

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// A step takes one path from the state that it was found in to another.
type step struct {
	Path name  `json:"path"`
	From state `json:"from,omitzero"`
	To   state `json:"to,omitzero"`
	// Source is the path to rename here, for content that is not stored.
	Source name `json:"source,omitempty"`
	// Forced says that From is someone else's work.
	Forced bool `json:"forced,omitempty"`
	// Member says that the path is a file of a database. Those that stay the same have a step too.
	Member bool `json:"member,omitempty"`
}

// A plan is how some goals can be met on the disk as it is.
type plan struct {
	steps     []step // sorted by path
	conflicts []string
	// lost are the goals that cannot be met. Their expect is what the disk has.
	lost []goal
	// kept are the directories that stay because they hold something else.
	kept []string
	// refs are the refs that the steps move, and pruned those whose commits git no longer has.
	refs   []refChange
	pruned []string
	// open names a database that the steps would change under a program.
	open *OpenError
}

// A planner compares goals with the disk.
type planner struct {
	*scan
	goals   map[string]goal
	now     map[string]state
	assumed map[string]state
	plan
}

func (tr *tracker) newPlanner(dry bool) *planner {
	tr.load(tr.archive.file("tree"))
	p := &planner{scan: tr.newScan(context.Background()), goals: map[string]goal{}, now: map[string]state{}}
	p.dry, p.share, tr.held = dry, tr.MaxBytes, tr.treeSize()
	p.planned = func(was, now state) gap {
		if was.unkept() && was.identity() == now.identity() {
			return was.Gap
		}
		return covered
	}
	return p
}

// plan works out the steps of a task, as if forced. Unless dry, it stores what
// they would overwrite. Paths in assume are taken to be in the given state.
func (tr *tracker) plan(t task, dry bool, assume map[string]state) (plan, error) {
	p := tr.newPlanner(dry)
	defer p.close()
	if p.assumed = assume; !dry {
		p.keepForRedo(t.goals)
	}
	for _, w := range t.goals {
		p.goals[w.path] = w
		if w.expect.Gap != noRoom { // there may be room by now
			tr.noteGap(w.path, w.expect)
		}
		tr.noteGap(w.path, w.target)
	}
	p.keepUsedRepositories(t.goals)
	if err := cmp.Or(p.add(slices.Collect(maps.Values(p.goals))), p.addDatabases()); err != nil {
		return plan{}, err
	}
	repos := map[name][]refChange{}
	for _, c := range t.refs {
		repos[c.Repo] = append(repos[c.Repo], c)
	}
	named := p.filesThatNameObjects()
	for repo := range named {
		repos[repo] = slices.Clip(repos[repo]) // so that it is among the keys
	}
	for _, repo := range slices.Sorted(maps.Keys(repos)) {
		if head, ok := p.goals[join(string(repo), "HEAD")]; slices.Contains(p.kept, string(repo)) || ok && (head.expect.Kind == absent || head.target.Kind == absent) {
			continue // the repository stays, goes or comes back whole
		}
		gone, err := p.bringBackObjects(repo, repos[repo], named[repo], t)
		if err == nil && repos[repo] != nil {
			err = p.planRefs(repo, repos[repo], gone)
		}
		if err != nil {
			return plan{}, err
		}
	}
	p.useCopies()
	p.choose()
	p.keepDatabasesWhole()
	p.keepCommittedIndex()
	p.keepDirectories()
	p.addParents()
	if t.part {
		p.kept = nil
	}
	return p.plan, nil
}

// keepForRedo has the turn's own unstored files copied before they go, as far as there is room to spare.
// A large one that only moves back needs no copy.
func (p *planner) keepForRedo(goals []goal) {
	const worthMoving = 16 << 20
	spare, asLogged := min(p.MaxBytes/4, freeSpace(p.dir)/2), p.planned
	moving := unstoredPaths(goals, func(w goal) state { return w.target })
	p.planned = func(was, now state) gap {
		_, moves := moving[now.identity()]
		g := asLogged(was, now)
		if g == covered || now.Size > spare || now.Size >= worthMoving && (moves || g == regenerable) {
			return g
		}
		spare -= now.Size
		return covered
	}
}

func freeSpace(dir string) int64 {
	var fs unix.Statfs_t
	_ = unix.Statfs(dir, &fs)                 // then there is none
	return int64(fs.Bavail) * int64(fs.Bsize) //nolint:unconvert // 32 bits on macOS
}

// add takes in goals and what stands in their way, and looks at those paths.
func (p *planner) add(goals []goal) error {
	slices.SortFunc(goals, func(a, b goal) int { return cmp.Compare(a.path, b.path) })
	for _, w := range goals {
		p.goals[w.path] = w
	}
	if p.assumed == nil {
		p.addObstacles(goals)
	}
	return p.look()
}

// useCopies gives an unstored target the content that look has just stored from wherever the file is now.
func (p *planner) useCopies() {
	copies := map[identity]sum{}
	for path, now := range p.now {
		if _, assumed := p.assumed[path]; now.stored() && (!p.dry || assumed) {
			copies[now.identity()] = now.Sum
		}
	}
	for path, w := range p.goals {
		if content, ok := copies[w.target.identity()]; ok && w.target.unkept() {
			w.target.Gap, w.target.Sum = covered, content
			p.goals[path] = w
		}
	}
}

func (p *planner) inBounds(path string) bool {
	return safefile.Within(path, string(p.layout.Root)) || safefile.WithinAny(path, p.layout.Scopes)
}

// addObstacles adds goals for what others have put in the way: a link where a
// directory must be, and the content of a directory where a file must be.
func (p *planner) addObstacles(goals []goal) {
	checked := map[string]bool{}
	for _, w := range goals {
		if w.target.Kind == absent {
			continue
		}
		for dir := parentOf(w.path); p.inBounds(dir) && !checked[dir]; dir = parentOf(dir) {
			checked[dir] = true
			if other, ok := p.goals[dir]; ok && other.target.Kind == directory {
				continue
			}
			target := state{Kind: directory, Mode: 0o755, UID: w.target.UID, GID: w.target.GID}
			if p.cursor.peek(dir).Kind != directory {
				p.goals[dir] = goal{path: dir, target: target}
			} else {
				delete(p.goals, dir)
			}
		}
		if w.target.Kind != directory && w.expect.Gap == covered {
			p.eachWithoutGoal(w.path, func(path string) { p.goals[path] = goal{path: path} })
		}
	}
}

// eachWithoutGoal visits what lies under dir and has no goal.
func (p *planner) eachWithoutGoal(dir string, visit func(path string)) {
	if strings.Count(dir, "/") > maxDepth || p.cursor.peek(dir).Kind != directory {
		return
	}
	names, _ := p.cursor.list(dir)
	for _, base := range names {
		path := join(dir, base)
		if _, ok := p.goals[path]; !ok {
			visit(path)
		}
		p.eachWithoutGoal(path, visit)
	}
}

// keepUsedRepositories leaves alone a git directory that would be removed, if a
// person has since added to it: a branch of theirs needs all the rest.
func (p *planner) keepUsedRepositories(goals []goal) {
	checked := map[string]bool{"": true}
	for _, w := range goals {
		repo := objectRepo(w.path, w.expect.Kind)
		if w.target.Kind != absent || checked[repo] {
			continue
		}
		checked[repo] = true
		used := false
		p.eachWithoutGoal(repo, func(path string) { used = used || !p.layout.transient(path) })
		if used {
			maps.DeleteFunc(p.goals, func(path string, _ goal) bool { return safefile.Within(path, repo) })
			p.kept = append(p.kept, repo)
		}
	}
}

// look finds the present state of every path that has a new goal, trusting no file times.
func (p *planner) look() error {
	nodes, listings, misspelled := map[string]*node{}, map[string][]string{}, map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(p.goals)) {
		if _, looked := p.now[path]; looked {
			continue
		}
		if s, assumed := p.assumed[path]; assumed {
			p.now[path] = s
			continue
		}
		p.now[path] = state{}
		var st unix.Stat_t
		now, err := p.cursor.stat(path, &st)
		if safefile.Gone(err) {
			continue
		}
		n := &node{state: p.goals[path].expect}
		// Where letter case is ignored, stat still finds a name that was renamed to another case.
		if dir, base := split(path); n.Kind == absent && err == nil {
			if _, ok := listings[dir]; !ok {
				listings[dir], _ = p.cursor.list(dir)
			}
			if _, listed := slices.BinarySearch(listings[dir], base); misspelled[dir] || !listed && listings[dir] != nil {
				misspelled[path] = true
				continue
			}
		}
		if err != nil {
			now = state{Kind: special, Gap: unreadable}
		} else if now.Kind == directory && n.Kind == directory {
			now.Gap = n.Gap
		}
		p.update(path, n, now, &st)
		nodes[path] = n
	}
	err := p.capture()
	p.jobs, p.seen = nil, nil
	for path, n := range nodes {
		p.now[path] = n.state
	}
	return err
}

// choose makes a step of each goal that is unmet and can be met.
func (p *planner) choose() {
	var goals []goal
	for _, path := range slices.Sorted(maps.Keys(p.goals)) {
		w, now := p.goals[path], p.now[path]
		// A git object is named by its content, so one that exists needs no restoring.
		if w.member || !same(now, w.target) && (now.Kind != regular || !w.target.stored() || objectRepo(path, regular) == "" || same(now, w.expect)) {
			goals = append(goals, w)
		}
	}
	sources := unstoredPaths(goals, func(w goal) state { return p.now[w.path] })
	targets := unstoredPaths(goals, func(w goal) state { return w.target })
	for _, w := range goals {
		now := p.now[w.path]
		s := step{Path: name(w.path), From: now, To: w.target, Forced: w.mixed || !same(now, w.expect), Member: w.member}
		if same(now, w.target) {
			p.steps = append(p.steps, step{Path: s.Path, From: now, To: now, Member: true})
			continue
		}
		if !w.target.restorable() {
			s.Source = name(sources[w.target.identity()])
		}
		to, movesAway := targets[now.identity()]
		movesAway = movesAway && !p.goals[to].target.restorable()
		switch {
		case !w.target.restorable() && s.Source == "" || !movesAway && !w.expendable(now):
			p.lost = append(p.lost, goal{path: w.path, expect: now, target: w.target})
			if s.Forced && now.unkept() && w.target.restorable() && !p.layout.incidental(w.path) {
				p.conflicts = append(p.conflicts, w.path)
			}
		case s.Forced && p.layout.incidental(w.path): // the person's version stays
		default:
			if p.steps = append(p.steps, s); s.Forced && (!w.member || !strings.HasSuffix(w.path, sharedMemory)) {
				p.conflicts = append(p.conflicts, w.path)
			}
		}
	}
}

// keepDirectories drops the steps that would remove a directory in which
// something stays.
func (p *planner) keepDirectories() {
	leaving := map[string]bool{}
	for _, s := range slices.Backward(p.steps) {
		path := string(s.Path)
		leaving[path] = s.To.Kind == absent
		if !s.From.listed() || s.To.Kind != absent {
			continue
		}
		names, _ := p.cursor.list(path)
		for _, base := range names {
			if gone, planned := leaving[join(path, base)]; !gone {
				if leaving[path] = false; !planned && !p.layout.inGit(path) && !slices.Contains(p.kept, path) {
					p.kept = append(p.kept, path)
				}
			}
		}
	}
	p.steps = slices.DeleteFunc(p.steps, func(s step) bool { return s.To.Kind == absent && !leaving[string(s.Path)] })
}

// addParents adds a step that changes nothing for each parent that its owner cannot
// write. The applier makes it writable, and the step restores its mode even after a kill.
func (p *planner) addParents() {
	planned := map[string]bool{}
	for _, s := range p.steps {
		planned[string(s.Path)] = true
	}
	for _, s := range p.steps {
		for dir := parentOf(string(s.Path)); p.inBounds(dir) && !planned[dir]; dir = parentOf(dir) {
			planned[dir] = true
			if now := p.cursor.peek(dir); now.Kind == directory && now.Mode&0o700 != 0o700 && int(now.UID) == os.Geteuid() {
				p.steps = append(p.steps, step{Path: name(dir), From: now, To: now})
			}
		}
	}
	slices.SortFunc(p.steps, func(a, b step) int { return cmp.Compare(a.Path, b.Path) })
}
