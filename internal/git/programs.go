package git

import (
	"slices"
	"strings"
)

// HookNames lists the hooks that git looks for in a directory of hooks.
const HookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
	reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change`

// commandKeys hold a command that git runs in the course of ordinary work. The subsection is left out.
// An alias is not among them: like a make target, it runs only when a person names it.
const commandKeys = `hook.command filter.clean filter.smudge filter.process diff.external diff.command diff.textconv merge.driver
	difftool.cmd mergetool.cmd trailer.cmd trailer.command interactive.difffilter sequence.editor credential.helper
	core.fsmonitor core.editor core.pager core.askpass core.sshcommand core.gitproxy core.alternaterefscommand
	gpg.program gpg.defaultkeycommand remote.uploadpack remote.receivepack submodule.update gc.recentobjectshook`

// Command returns the shell command that the setting makes git run from the top of the working tree, or "".
func (s Setting) Command() string {
	if s.Section != "pager" && !slices.Contains(strings.Fields(commandKeys), s.Section+"."+s.Key) {
		return ""
	}
	return strings.TrimPrefix(s.Value, "!")
}
