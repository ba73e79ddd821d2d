package learn

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/learn/pack"
	"belay/internal/learn/progress"
	"belay/internal/safefile"
)

//go:embed core
var coreFiles embed.FS

const coreID = "belay-core"

var errCoreID = errors.New("pack " + coreID + ": " + pack.Manifest + ": id: that is the built-in pack's; choose another")

// Core returns the built-in pack.
func Core() (*pack.Pack, error) {
	files, err := fs.Sub(coreFiles, "core")
	if err != nil {
		return nil, err
	}
	return pack.LoadFS(coreID, files)
}

// loadPacks returns the core pack and the added ones that are as they were
// confirmed, and says why each of the others is paused.
func (r *Root) loadPacks(confirmed map[string]string) (packs pack.Set, paused []string) {
	if core, err := Core(); err != nil {
		paused = append(paused, err.Error())
	} else {
		packs = append(packs, core)
	}
	ids := slices.Collect(maps.Keys(confirmed))
	entries, _ := os.ReadDir(r.path(packsDir)) // there is none before the first pack
	for _, e := range entries {
		if e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			ids = append(ids, e.Name())
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		name := filepath.Join(packsDir, id)
		err := r.confine(name)
		var p *pack.Pack
		if err == nil {
			p, err = pack.Load(r.path(name))
		}
		switch {
		case err != nil:
			paused = append(paused, fmt.Sprintf("the pack %s is broken: %v. Add it again, or run `belay learn pack remove %s`", id, err, id))
		case p.ID != id || p.Files.Hash() != confirmed[id]:
			paused = append(paused, fmt.Sprintf("the pack %s has changed, or was never confirmed. Review and confirm it with `belay learn pack add %s`", id, r.path(name)))
		default:
			packs = append(packs, p)
		}
	}
	return packs, paused
}

// Review checks p beside the course's packs, and returns all of its warnings.
func (c *Course) Review(p *pack.Pack) ([]string, error) {
	warnings, err := c.Packs.Link(p)
	warnings = slices.Concat(p.Warnings, warnings)
	if p.ID == coreID {
		warnings = append(warnings, errCoreID.Error())
	}
	unknown := func(file, field string, names []string) {
		for _, name := range names {
			if featureNamed(name) == nil {
				warnings = append(warnings, fmt.Sprintf("pack %s: %s: %s: belay has no feature %q; it is recorded, and opens nothing", p.ID, file, field, name))
			}
		}
	}
	unknown(pack.Manifest, "requires.features", p.Features)
	for _, l := range p.Levels {
		unknown(pack.Manifest, "unlocks of "+l.ID, l.Unlocks)
		for _, q := range l.Quests {
			unknown(q.File, "unlocks", q.Unlocks)
		}
	}
	return warnings, err
}

// Confirmed reports whether this very pack has been added and is in play.
func (c *Course) Confirmed(p *pack.Pack) bool {
	return c.State.Packs[p.ID] == p.Files.Hash() && slices.ContainsFunc(c.Packs, func(q *pack.Pack) bool { return q.ID == p.ID })
}

// AddPack stores the text that p was read from, and records it as confirmed.
// Call it only once the learner has seen its commands.
func (r *Root) AddPack(p *pack.Pack) error {
	if p.ID == coreID {
		return errCoreID
	}
	if err := os.MkdirAll(r.path(packsDir), 0o700); err != nil {
		return err
	}
	tmp, err := os.MkdirTemp(r.path(packsDir), ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	for name, text := range p.Files {
		if err := safefile.WriteFile(filepath.Join(tmp, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	dir := filepath.Join(r.path(packsDir), p.ID)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Rename(tmp, dir); err != nil {
		return err
	}
	return progress.Append(r.path(progressFile), progress.Record{Kind: progress.KindPack, Key: p.ID, Hash: p.Files.Hash()})
}

// RemovePack takes an added pack out of play. What it earned stays.
func (c *Course) RemovePack(id string) error {
	entries, _ := os.ReadDir(c.root.path(packsDir))
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == id }) {
		if err := os.RemoveAll(filepath.Join(c.root.path(packsDir), id)); err != nil {
			return err
		}
	} else if c.State.Packs[id] == "" {
		return fmt.Errorf("no pack %q has been added; `belay learn status` lists the packs", id)
	}
	return c.record(progress.Record{Kind: progress.KindPack, Key: id})
}

// Runs lists, a line each, all that p's checks would start.
func Runs(p *pack.Pack) (lines []string) {
	for _, q := range p.Quests() {
		for _, check := range q.Checks {
			switch c := check.(type) {
			case *pack.Command:
				words := []string{c.Shell}
				if c.Shell == "" {
					words = nil
					for _, arg := range c.Argv {
						words = append(words, quote(arg))
					}
				}
				lines = append(lines, q.ID+": "+strings.Join(words, " "))
			case *pack.Handshake:
				lines = append(lines, q.ID+": a handshake with an MCP server of your own mcp.json, started as a session starts it")
			}
		}
	}
	return lines
}
