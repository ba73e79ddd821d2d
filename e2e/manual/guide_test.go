package manual_test

func guide(r *reader) {
	r.Commit(files{"notes.txt": "untidy\n"})
	r.run("belay doctor").Want(0)
	r.run("belay models").Want(0, "main")

	r.Play("bash echo tidy > notes.txt", "say Tidied.")
	r.run(`belay run "tidy`).Want(0, "Tidied.")
	r.run("belay diff").Want(0, "+tidy")
	r.run("belay undo").Want(0, "restored notes.txt")

	r.run("belay allow --write").Want(0)
	r.turn("bash touch ../assets/made")
	r.require(r.Exists("../assets/made"), "the grant holds")
	r.run("belay allow --list").Want(0, "assets")
	r.run("belay allow --revoke").Want(0)

	r.settings(r.block("[[rules]]"))
	r.turn("bash terraform destroy", "expect deny rule", call("Write", "file_path", "migrations/1.sql", "content", "x"), "expect approval")

	r.Write(files{"notes.txt": "changed\n"})
	r.Play("expect +changed", "say Fine.")
	r.run("git diff |").Want(0, "Fine.")
	r.Play("bash echo fixed > test.txt", "say Fixed.")
	r.run("--worktree").Want(0, "Fixed.")
	r.require(!r.Exists("test.txt"), "a run in a worktree leaves the checkout alone")
}
