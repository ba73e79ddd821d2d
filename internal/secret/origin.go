package secret

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/safefile"
	"belay/internal/text"
)

// A source says why some content is no secret from commands, wherever it lies.
type source string

const (
	committed source = "committed" // the person committed it
	fixture   source = "fixture"   // a command wrote it over a committed file
	own       source = "own"       // the model wrote it, or a command that held no credential
)

// digestOf names a whole file's content. It is empty for a file that is too large to have been read whole.
func digestOf(content []byte, size int64) string {
	if size != int64(len(content)) {
		return ""
	}
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// IsPackageDir reports from its path alone whether a package manager fills a directory.
func IsPackageDir(dir string) bool {
	switch filepath.Base(dir) {
	case "node_modules", "bower_components", "site-packages", "dist-packages", "Pods":
		return true
	}
	return strings.HasSuffix(dir, "/vendor/bundle") || strings.HasSuffix(dir, "/.terraform/modules")
}

// inPackage reports whether path is part of an installed package. Only directories that are searched count, since
// the checkout itself may lie in one.
func inPackage(path string, searched func(string) bool) bool {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	for pkg := filepath.Dir(path); searched(filepath.Dir(pkg)) && pkg != "/"; pkg = filepath.Dir(pkg) {
		switch dir := filepath.Dir(pkg); {
		case filepath.Base(dir) == "node_modules", filepath.Base(filepath.Dir(dir)) == "node_modules" && filepath.Base(dir)[0] == '@':
			if exists(pkg + "/package.json") {
				return true
			}
		case IsPackageDir(dir), filepath.Base(dir) == "vendor" && (exists(dir+"/modules.txt") || exists(dir+"/composer/installed.json")):
			return true
		}
	}
	return false
}

// staysRefused reports whether the file tools refuse f although it is committed. The others only look like secrets.
func staysRefused(f File, content []byte) bool {
	name := strings.ToLower(filepath.Base(f.Origin))
	if f.Kind == Found {
		return HoldsPrivateKey(content)
	}
	ambiguous := name == "credentials" || name == "credentials.json" || name == ".envrc" || strings.HasPrefix(name, "service-account") ||
		strings.HasPrefix(name, ".env.") && (!IsDotenv(name) || strings.Contains(name, "example"))
	return !ambiguous || filepath.Base(filepath.Dir(f.Origin)) == ".aws" ||
		text.IsBinary(content) || HoldsPrivateKey(content) || len(generatedIn(text.FromBytes(content))) > 0
}

// sourceOf returns why f, which its name or content would make secret, is none from commands; or "". If f was
// secret before, only the person's commit frees it.
func (t *Tracker) sourceOf(f File, content []byte, wasSecret bool) source {
	from := t.sources[f.digest]
	known := from != "" || t.authored[f.digest]
	switch {
	case from == committed, t.onlyPublic(f, content):
		return committed
	case wasSecret, f.Stamp.Size > MaxFile, t.o.Names().Denies(f.Origin):
		return ""
	case !known && t.Writes.writer(f.Path, f.Stamp) == 0:
		return ""
	case t.wasCommitted[f.Path]:
		from = fixture
	case from == "":
		from = own
	}
	if known {
		t.know(f.digest, from)
	} else {
		t.unproven[f.Path] = from
	}
	return from
}

// Recheck examines each file again that passed for a live command's, and that someone else has written since.
// The watcher's events must have been given to Writes.
func (t *Tracker) Recheck() {
	for _, path := range slices.Collect(maps.Keys(t.unproven)) {
		if t.Writes.writer(path, t.verdicts[path].stamp) == 0 {
			t.reexamine(path)
		}
	}
}

// End keeps as ordinary, for good, what a command wrote of which no process is left. Its files must have been
// examined. catchUp must take in the watcher's events: only they can tell that what was read is not a person's.
func (t *Tracker) End(command uint32, catchUp func()) {
	var read []File
	for path := range t.unproven {
		if content, info, err := safefile.ReadHead(path, MaxFile); err == nil && t.Writes.writer(path, safefile.StampOf(info)) == command {
			read = append(read, File{Path: path, Stamp: safefile.StampOf(info), digest: digestOf(content, info.Size())})
		}
	}
	if read != nil {
		catchUp()
	}
	for _, f := range read {
		if from := t.unproven[f.Path]; from != "" && f.digest != "" && t.Writes.writer(f.Path, f.Stamp) == command {
			t.know(f.digest, from)
			t.reexamine(f.Path)
		}
	}
	t.Writes.end(command)
	t.Recheck()
}

func (t *Tracker) know(digest string, from source) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unsaved = t.unsaved || t.sources[digest] != from
	t.sources[digest] = from
}

// Committed says that the person has committed these contents.
func (t *Tracker) Committed(contents [][]byte) {
	for _, content := range contents {
		t.know(digestOf(content, int64(len(content))), committed)
	}
	for _, f := range t.Files() {
		if !f.Open && t.sources[f.digest] == committed {
			t.reexamine(f.Path)
		}
	}
}

// Authored says that the model is about to write this content with a file tool.
func (t *Tracker) Authored(content []byte) {
	t.authored[digestOf(content, int64(len(content)))] = true
}

// HasSource reports whether the file at path is known not to be the person's: commands made it anew, or its
// content was found to be committed or the model's.
func (t *Tracker) HasSource(path string) bool {
	content, info, err := safefile.ReadHead(path, MaxFile)
	if err != nil {
		return false
	}
	return t.Writes.hasMade(path, safefile.StampOf(info)) || t.sources[digestOf(content, info.Size())] != ""
}

// Opening says that a command that holds no credential is about to open path for writing.
func (t *Tracker) Opening(command uint32, path string, kind Kind) {
	if t.isOrdinary(path, kind) {
		t.Writes.opening(command, path)
	}
}

// Renaming is Opening for a rename. The kinds are those of the two names.
func (t *Tracker) Renaming(command uint32, from, to string, fromKind, toKind Kind) {
	if t.isOrdinary(from, fromKind) && t.isOrdinary(to, toKind) {
		t.Writes.renaming(command, from, to)
	}
}

// isOrdinary reports whether path is new or no secret from commands. It does not wait for the file to be
// examined, since the person may have saved it a moment ago.
func (t *Tracker) isOrdinary(path string, kind Kind) bool {
	t.mu.RLock()
	hidden := t.verdicts[path].hidden
	t.mu.RUnlock()
	if hidden || kind == Ordinary {
		return !hidden
	}
	info, err := os.Lstat(path)
	if err != nil || info.IsDir() || t.Writes.writer(path, safefile.StampOf(info)) != 0 {
		return true
	}
	content, _, err := safefile.ReadHead(path, MaxFile)
	t.mu.RLock()
	defer t.mu.RUnlock()
	return err == nil && (!kind.IsSecret(content) || t.sources[digestOf(content, info.Size())] != "")
}
