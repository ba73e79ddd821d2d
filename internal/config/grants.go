package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/policy"
	"belay/internal/text"
)

const (
	grantVersion  = 1
	maxGrantBytes = 64 << 10
)

// A storedGrant is one "belay allow". Like an approval, each has a file of its own.
type storedGrant struct {
	Version int `json:"version"`
	policy.Access
}

// Grants are what a person has allowed for good in one checkout.
type Grants struct{ dir string }

// Grants returns the checkout's stored grants.
func (p *Paths) Grants() Grants {
	return Grants{filepath.Join(p.DataDir, "grants", digest(p.checkout))}
}

func (g Grants) path(a policy.Access) string {
	return filepath.Join(g.dir, digest(fmt.Sprint(a, a.Secret))+".json")
}

// Add stores a.
func (g Grants) Add(a policy.Access) error { return writeJSON(g.path(a), storedGrant{grantVersion, a}) }

// Remove deletes a, if it is stored.
func (g Grants) Remove(a policy.Access) error {
	if err := os.Remove(g.path(a)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List returns the grants in a fixed order. A file that cannot be understood grants nothing, and is named in the error.
func (g Grants) List() (list []policy.Access, err error) {
	entries, err := os.ReadDir(g.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		path := filepath.Join(g.dir, e.Name())
		if filepath.Ext(path) != ".json" {
			continue
		}
		var stored storedGrant
		content, failed := text.Read(path, maxGrantBytes)
		if failed != nil || json.Unmarshal([]byte(content), &stored) != nil || stored.Version != grantVersion || g.path(stored.Access) != path {
			err = errors.Join(err, fmt.Errorf("the stored grant %s is damaged or from a newer belay, and is left out: delete it, and allow it again", path))
			continue
		}
		list = append(list, stored.Access)
	}
	slices.SortFunc(list, func(a, b policy.Access) int { return strings.Compare(a.String(), b.String()) })
	return list, err
}
