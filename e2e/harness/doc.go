// Package harness drives the built belay binary against a scripted model, in a
// throwaway home. A test package starts with
//
//	func TestMain(m *testing.M)   { harness.Main(m) }
//	func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }
//
// Set BELAY_TEST_BINARY to test a binary that is already built.
//
// # In Go
//
//	e := harness.New(t)
//	e.Commit(map[string]string{"a.txt": "hello\n"})
//	e.Play("bash cat a.txt", "expect hello", "say Done.")
//	res := e.Run("run", "read it").Want(0)
//	e.Model.Requests()[0].Offers("Bash")
//
// OnTerminal starts a command on a pty, with an emulated screen to read.
//
// # In a script
//
// Each .txtar file is a testscript. $WORK holds repo/ (the workspace, where the
// script starts), home/, config/ and data/. The archive's files under repo/ are
// committed, and config/settings.toml gains the scripted model. Files that
// start with "#!" are executable.
//
//	model turn
//	belay run 'read it'
//	stdout Done
//	! sent all hunter2
//
//	-- turn --
//	bash cat a.txt
//	expect hello
//	say Done.
//	-- repo/a.txt --
//	hello
//
// Beside testscript's own commands and the condition [root]:
//
//	[!] belay ARG...        run belay; "exec belay ... &" runs it in the background
//	exits N PROGRAM ARG...  run a program and require that exit code
//	model FILE              play $WORK/FILE from now on
//	settings FILE           use $WORK/FILE, with the scripted model, as settings.toml
//	expand FILE...          replace {{NAME}} in files with the script's variables
//	[!] sent PART REGEXP    match what was sent since "model": the last request's system, tools
//	                        (one a line) or input; every judge request; or all of everything
//	requests [judge] N      require N requests since "model"
//	await FILE | await N    wait for a file, or for N requests since "model"
//	need PROGRAM...         skip (in CI, fail) without these; "full" is the full sandbox tier
//
// # The model's script
//
// One instruction a line. Text that starts with a double quote is a Go string,
// and {{NAME}} is a variable of the environment, such as WORK, REPO, HOME or
// MODEL_URL. Each of these is a reply:
//
//	say TEXT
//	bash COMMAND
//	call TOOL JSON
//	status CODE [TEXT]      an HTTP error
//	raw TEXT                this body
//	hang                    no reply until the client goes away
//
// A leading "and" adds to the reply before it, for parallel calls or text beside
// a call. These apply to the next reply:
//
//	expect TEXT             the newest input (prompt, tool results) holds TEXT
//	reject TEXT             it does not
//	match REGEXP            it matches
//	think TEXT              reasoning
//	delay DURATION
//	header NAME VALUE
//	cut                     the stream stops half way
//
// The judge allows every command, unless its request holds TEXT:
//
//	judge TEXT => block|warn|allow CODE MESSAGE
//	judge TEXT => say TEXT | status CODE | raw TEXT | hang
//
// A script that ends on a call or an expectation gets a last "say Done.". The
// test fails on an unmet expectation, on one that was never reached, and on a
// request too many.
package harness
