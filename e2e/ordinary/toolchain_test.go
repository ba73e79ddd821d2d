package ordinary

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/testenv"
)

func TestGo(t *testing.T) {
	const module = "module example.com/dep\n"
	proxy := serve(t, files{
		"/example.com/dep/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
		"/example.com/dep/@v/v1.0.0.mod":  module,
		"/example.com/dep/@v/v1.0.0.zip":  zipOf(t, files{"example.com/dep@v1.0.0/go.mod": module, "example.com/dep@v1.0.0/dep.go": "package dep\nconst Answer = 42\n"}),
	})
	inBothTiers(t, files{
		"go.mod":    "module app\n\ngo 1.21\n\nrequire example.com/dep v1.0.0\n",
		"a_test.go": "package app\nimport (\"testing\"; \"example.com/dep\")\nfunc TestDep(t *testing.T) { t.Log(\"answer\", dep.Answer, t.TempDir()) }\n",
	}, func(p *project) {
		p.need("go version")
		for _, name := range []string{"GOMODCACHE", "GOPATH", "GOFLAGS"} {
			p.Unsetenv(name)
		}
		p.Setenv("GOPROXY", proxy)
		// The machine's build cache spares compiling the standard library again.
		if cache, err := exec.Command("go", "env", "GOCACHE").Output(); err == nil {
			p.Setenv("GOCACHE", strings.TrimSpace(string(cache)))
			p.Setenv("CGO_ENABLED", "0")
		}
		p.Setenv("GONOSUMDB", "example.com")
		p.sh(`go mod download example.com/dep; go test -count=1 -vet=off -v ./...`, "answer 42")
		p.sh(`GOPROXY=off go test -count=1 -vet=off -v ./...`, "answer 42")
		if p.Exists(p.Home + "/go/pkg/mod/example.com") {
			p.t.Error("the host's module cache was filled")
		}
		p.status("?? go.sum")
	})
}

func TestNpm(t *testing.T) {
	registry := serve(t, files{
		"/dep": `{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"dep","version":"1.0.0","dist":{"tarball":"{{URL}}/dep.tgz"}}}}`,
		"/dep.tgz": tarballOf(t, files{"package/package.json": `{"name":"dep","version":"1.0.0"}`, "package/index.js": "module.exports = 42",
			"package/test/key.pem": "-----BEGIN PRIVATE KEY-----\n"}),
	})
	inBothTiers(t, files{
		".gitignore":   "node_modules\n",
		"package.json": `{"name":"app","scripts":{"test":"node test.js"},"dependencies":{"dep":"1.0.0"}}`,
		"test.js": `const server = require('http').createServer((_, res) => res.end('answer ' + require('dep')))
			server.listen(0, '127.0.0.1', async () => { console.log(await (await fetch('http://127.0.0.1:' + server.address().port)).text()); process.exit() })`,
	}, func(p *project) {
		p.need("npm --version")
		testenv.Write(p.t, p.Home, files{".npmrc": "registry=" + registry + "\naudit=false\nupdate-notifier=false\n//example.com/:_authToken=made-up-token-1\n"})
		p.sh(`npm install`)
		p.sh(`npm ci; npm test`, "answer 42")
		p.status("?? package-lock.json")
	})
}

func wheel(t *testing.T) string {
	const name = "/dep-1.0-py3-none-any.whl"
	return serve(t, files{name: zipOf(t, files{
		"dep.py":                     "answer = 42\n",
		"dep-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
		"dep-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"dep-1.0.dist-info/RECORD":   "",
	})}) + name
}

func TestVenvAndPip(t *testing.T) {
	inBothTiers(t, files{".gitignore": ".env\n"}, func(p *project) {
		p.need(`python3 -c 'import venv, ensurepip'`)
		p.sh(`python3 -m venv .env`) // a common name for one, and no secret
		p.Setenv("PIP_FIND_LINKS", wheel(p.t))
		p.sh(`. .env/bin/activate; pip install -q --disable-pip-version-check --no-index dep; python -c 'import dep; print("answer", dep.answer)'`, "answer 42")
		p.status()
	})
}

func TestUv(t *testing.T) {
	url := wheel(t)
	inBothTiers(t, nil, func(p *project) {
		p.need("uv --version")
		p.Setenv("UV_DEFAULT_INDEX", url)                                                             // a server of this machine counts as a mirror only if the user names it
		p.host(`uv pip install --no-python-downloads --no-index --target ~/elsewhere ` + url).Want(0) // the host's cache is warm
		p.sh(`uv venv -q --no-python-downloads; uv pip install `+url+`; uv run --no-project python -c 'import dep; print("answer", dep.answer)'`, "answer 42")
		p.status()
	})
}

func TestPytest(t *testing.T) {
	inBothTiers(t, files{".gitignore": "__pycache__\n", "test_it.py": `
import asyncio, multiprocessing, os, pty

def test_pool():
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]

def test_asyncio_server_and_subprocess():
    async def main():
        server = await asyncio.start_server(lambda _, w: (w.write(b"hi"), w.close()), "127.0.0.1", 0)
        reader, _ = await asyncio.open_connection("localhost", server.sockets[0].getsockname()[1])
        child = await asyncio.create_subprocess_exec("true")
        return await reader.read(), await child.wait()
    assert asyncio.run(main()) == (b"hi", 0)

def test_pty():
    leader, follower = pty.openpty()
    os.write(follower, b"x")
    assert os.isatty(follower) and os.read(leader, 1) == b"x"
    assert pty.spawn(["sh", "-c", "test -t 0 && echo > /dev/tty"]) == 0

def test_temporary_files(tmp_path):
    (tmp_path / "a").write_text("a")
    assert os.listdir(tmp_path) == ["a"]
`}, func(p *project) {
		p.need("pytest --version")
		p.Setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
		p.sh(`pytest -q -s`, "4 passed")
		p.status()
	})
}

func TestCargo(t *testing.T) {
	crate := tarballOf(t, files{"dep-1.0.0/Cargo.toml": "[package]\nname = \"dep\"\nversion = \"1.0.0\"\n", "dep-1.0.0/src/lib.rs": "pub const ANSWER: u8 = 42;"})
	registry := serve(t, files{
		"/config.json": `{"dl":"{{URL}}/crates"}`, "/crates/dep/1.0.0/download": crate,
		"/3/d/dep": fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"cksum":"%x","features":{},"yanked":false}`, sha256.Sum256([]byte(crate))),
	})
	inBothTiers(t, files{
		".gitignore": "target\nCargo.lock\n",
		"Cargo.toml": "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[dependencies]\ndep = { version = \"1\", registry = \"local\" }\n",
		"src/lib.rs": "#[test] fn answer() { assert_eq!(dep::ANSWER, 42) }",
	}, func(p *project) {
		// rustup looks for its toolchains in the home directory, which the test has moved.
		if home, err := exec.Command("rustup", "show", "home").Output(); err == nil {
			p.Setenv("RUSTUP_HOME", strings.TrimSpace(string(home)))
		}
		p.need("cargo --version")
		index := "sparse+" + registry + "/"
		// Before 1.68 an index over HTTP is an unstable feature.
		if p.host(`cargo --version | awk -F. '{exit $2 < 68}'`).Code != 0 {
			p.Setenv("RUSTC_BOOTSTRAP", "1")
			p.Setenv("CARGO_UNSTABLE_SPARSE_REGISTRY", "true")
		}
		testenv.Write(p.t, p.Home, files{".cargo/config.toml": "[registries.local]\nindex = \"" + index + "\"\n", ".cargo/credentials.toml": "token = \"made-up\"\n"})
		p.sh(`cargo test --lib; test ! -r ~/.cargo/credentials.toml || ! grep -s made-up ~/.cargo/credentials.toml`, "1 passed")
		p.sh(`rm -r target; cargo test --lib --offline`, "1 passed")
		if p.Exists(p.Home + "/.cargo/registry/cache") {
			p.t.Error("the host's registry cache was filled")
		}
		p.status()
	})
}

// Maven cannot compile without plugins, so this takes them from the repository that Debian's packages fill.
func TestMaven(t *testing.T) {
	const repository = "/usr/share/maven-repo"
	version := func(path string) string {
		entries, _ := os.ReadDir(repository + "/" + path)
		if len(entries) == 0 {
			testenv.Skip(t, "needs Debian's libmaven-compiler-plugin-java, libmaven-resources-plugin-java, libsurefire-java and junit4")
		}
		// The other versions only point to the newest.
		for _, e := range entries {
			if jars, _ := filepath.Glob(filepath.Join(repository, path, e.Name(), "*.jar")); len(jars) > 0 {
				return e.Name()
			}
		}
		return entries[0].Name()
	}
	plugins := ""
	for _, name := range []string{"maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"} {
		plugins += "<plugin><artifactId>" + name + "</artifactId><version>" + version("org/apache/maven/plugins/"+name) + "</version></plugin>"
	}
	inBothTiers(t, files{
		".gitignore": "target\n",
		"pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>app</artifactId><version>1</version>
			<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
			<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>` + version("junit/junit") + `</version></dependency></dependencies>
			<build><plugins>` + plugins + `</plugins></build></project>`,
		"src/test/java/AppTest.java": `public class AppTest { @org.junit.Test public void temp() throws Exception {
			org.junit.Assert.assertTrue(java.io.File.createTempFile("app", "").delete()); } }`,
	}, func(p *project) {
		p.need("mvn --version")
		testenv.Write(p.t, p.Home, files{".m2/settings.xml": `<settings><mirrors><mirror><id>local</id><mirrorOf>*</mirrorOf><url>file://` + repository + `</url></mirror></mirrors></settings>`})
		p.Setenv("MAVEN_OPTS", "-Duser.home="+p.Home) // the JVM does not read HOME
		p.sh(`mvn --batch-mode --no-transfer-progress test | grep -e 'Tests run' -e ERROR -e BUILD`, "Tests run: 1, Failures: 0, Errors: 0")
		if p.Exists(p.Home + "/.m2/repository/junit") {
			p.t.Error("the host's repository was filled")
		}
		p.status()
	})
}

func TestMake(t *testing.T) {
	inBothTiers(t, files{
		"Makefile": "test: app\n\t./app\napp: main.o\n\tcc -o $@ $^\n",
		"main.c":   "#include <stdio.h>\nint main(void) { return printf(\"answer %d\\n\", 42) < 0; }\n",
	}, func(p *project) {
		p.need("make --version; cc --version")
		p.sh(`make -j2`, "answer 42")
		p.status("?? app", "?? main.o")
	})
}

func TestChromium(t *testing.T) {
	page := serve(t, files{"/": `<html><body><script>document.write("answer " + 6 * 7)</script>`})
	inBothTiers(t, nil, func(p *project) {
		p.need("chromium --version")
		p.Settings(`sandbox.allow_hosts = ["` + strings.TrimPrefix(page, "http://") + `"]`)
		// Chromium's own sandbox needs user namespaces, which belay's denies. The resolver rule keeps it on loopback.
		p.sh(`chromium --headless --no-sandbox --disable-gpu --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' --dump-dom `+page, "answer 42")
		p.status()
	})
}

func TestShell(t *testing.T) {
	inBothTiers(t, files{"a/file": "x\n"}, func(p *project) {
		p.need("perl -v")
		p.sh(`echo out > /dev/stdout; echo err > /dev/stderr; diff <(echo a) <(echo a); cat <<< here > /dev/null; head -c1 /dev/urandom > /dev/null
			t=$(mktemp); echo temp > "$t"; cat "$t"; mkfifo "$(mktemp -d)/fifo"; whoami; sleep 60 & kill $!
			mkdir b; perl -e 'rename "a/file", "b/file" and rename "a", "b/a" and rename "b/file", "b/a/file" and rename "b/a", "a" or die $!'`, "out", "err", "temp")
		p.sh(`echo literal > /tmp/belay-test-$$; cat /tmp/belay-test-$$`, "literal")
		p.status()
	})
}
