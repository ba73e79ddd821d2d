package undo

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"testing"

	"belay/internal/testenv"
)

// sql is a command that runs a statement and prints its rows.
func sql(statement string) string {
	return fmt.Sprintf(`python3 -c 'import sqlite3,sys; print(sqlite3.connect("db", isolation_level=None).execute(sys.argv[1]).fetchall())' %q; `, statement)
}

// An app keeps a database open, and runs a statement for each line that it is sent.
type app struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func (f *fixture) startApp(journal string) *app {
	testenv.Need(f.t, "python3")
	a := &app{Cmd: exec.CommandContext(f.t.Context(), "python3", "-uc", `import sqlite3, sys
db = sqlite3.connect("db", isolation_level=None)
for line in sys.stdin: db.executescript(line); print()
db.close()`)}
	a.Dir = f.dir
	a.in, _ = a.StdinPipe()
	out, _ := a.StdoutPipe()
	a.out = bufio.NewReader(out)
	must(f.t, a.Start())
	a.run(f, "pragma journal_mode="+journal+"; create table t(v); create index i on t(v)")
	a.add(f, 100)
	return a
}

func (a *app) run(f *fixture, statement string) {
	fmt.Fprintln(a.in, statement)
	_, err := a.out.ReadString('\n')
	must(f.t, err)
}

func (a *app) add(f *fixture, rows int) {
	a.run(f, fmt.Sprintf("with recursive c(x) as (select 1 union all select x+1 from c where x<%d) insert into t select hex(randomblob(40)) from c", rows))
}

func TestADatabaseComesBackWholeOrNotAtAll(t *testing.T) {
	for _, journal := range []string{"wal", "delete"} {
		t.Run(journal, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "")
			a := f.startApp(journal)
			f.turn(sql("delete from t where rowid <= 50") + "touch other")
			_, err := f.open().Undo(forced)
			if open, ok := errors.AsType[*OpenError](err); (!ok || open.PID != a.Process.Pid) && (journal == "wal" || runtime.GOOS == "linux") {
				t.Fatalf("while it is open: %v", err)
			}
			a.add(f, 2000)
			must(t, errors.Join(a.in.Close(), a.Wait()))
			if _, err := f.open().Undo(plain); err == nil {
				t.Fatal("the person's rows were taken back")
			}
			f.outcome(f.open().Undo(forced))
			f.says(f.sh("mkdir ../copy; cp db* ../copy; cd ../copy; "+sql("pragma integrity_check")+sql("select count(*) from t")), "'ok'", "(100,)")
			f.redo()
			f.says(f.sh(sql("pragma integrity_check")+sql("select count(*) from t")), "'ok'", "(2050,)")
		})
	}
}

func TestALaterLogIsNotReadIntoAnEarlierDatabase(t *testing.T) {
	f := newFixture(t, sql("pragma journal_mode=wal")+sql("create table t(v)"))
	f.turn(sql("insert into t values(zeroblob(50000))"))
	f.sh(`python3 -c 'import os,sqlite3; db = sqlite3.connect("db", isolation_level=None); db.execute("insert into t values(2)"); os._exit(0)'`)
	f.refuses("db-wal")
	f.outcome(f.open().Undo(forced))
	f.says(f.sh(sql("pragma integrity_check")+sql("select count(*) from t")), "'ok'", "(0,)")
}

func TestARestoredDatabaseHasTheRowsOfItsLog(t *testing.T) {
	f := newFixture(t, sql("pragma journal_mode=wal")+sql("create table t(v)")+
		`python3 -c 'import os,sqlite3; db = sqlite3.connect("db", isolation_level=None); db.execute("insert into t values(2)"); os._exit(0)'`)
	f.turn("rm db*")
	s := f.open()
	versions, err := s.Versions(f.dir + "/db")
	must(t, err)
	_, err = s.Restore(versions[0].ID)
	must(t, err)
	f.says(f.sh(sql("select count(*) from t")), "(1,)")
}
