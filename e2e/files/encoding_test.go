package files_test

import (
	"strings"
	"testing"

	"belay/e2e/harness"
)

func TestALatin1FileIsShownAndEditedWithoutAGuess(t *testing.T) {
	e := harness.New(t)
	e.Commit(map[string]string{"menu.txt": "caf\xe9 = 2\r\nth\xe9 = 3\r\n"})
	e.Play(
		`call Read {"file_path":"menu.txt"}`, "expect not UTF-8",
		`call Edit {"file_path":"menu.txt","old_string":"= 3","new_string":"= 3 €"}`, "expect name its encoding",
		`call Edit {"file_path":"menu.txt","old_string":"caf\ufffd = 2","new_string":"caf\ufffd = 4"}`, "expect Edited",
		"say Done.")
	e.Run("run", "go").Want(0)
	if got := e.Read("menu.txt"); got != "caf\xe9 = 4\r\nth\xe9 = 3\r\n" {
		t.Errorf("menu.txt = %q", got)
	}
}

func TestAWindowsCodePageIsKnownByItsNumber(t *testing.T) {
	e := harness.New(t)
	e.Commit(map[string]string{"a.txt": "\x93\xfa\n"})
	e.Play(
		`call Read {"file_path":"a.txt","encoding":"CP932"}`, "expect 日",
		`call Edit {"file_path":"a.txt","old_string":"日","new_string":"本"}`, "expect Edited")
	e.Run("run", "go").Want(0)
	if got := e.Read("a.txt"); got != "\x96{\n" {
		t.Errorf("a.txt = %q", got)
	}
}

func TestSettingsMustBeUTF8(t *testing.T) {
	e := harness.New(t)
	e.Settings("# café\n")
	e.Play("say Done.")
	e.Run("run", "go").Want(0)
	e.Settings("# caf\xe9\n")
	e.Run("run", "go").Want(3, "settings.toml: line ", "save the file as UTF-8")
}

func TestASecretIsRedactedWhateverItsFileIsSavedAs(t *testing.T) {
	const value = "made-up-Zq81xk40Tw"
	line := "API_TOKEN=" + value + "\r\n"
	wide := strings.Join(strings.Split(line, ""), "\x00")
	for name, saved := range map[string]string{
		"Latin-1":           "# caf\xe9\n" + line,
		"UTF-16LE":          "\xff\xfe" + wide + "\x00",
		"UTF-16BE, no mark": "\x00" + wide,
	} {
		t.Run(name, func(t *testing.T) {
			e := harness.New(t)
			e.Write(map[string]string{".env": saved, "log.txt": "sent " + value + " today\n"})
			e.Play(`call Read {"file_path":"log.txt"}`, "expect today", "say Done.")
			if e.Run("run", "go").Want(0); strings.Contains(e.Sent(), value) {
				t.Error("the value was sent")
			}
		})
	}
}
