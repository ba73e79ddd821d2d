"""A language server that finds an error in each line with "bad". Its argument picks a way to misbehave."""

import json
import os
import socket
import sys
import time
from pathlib import Path
from typing import Any

mode = sys.argv[1]
reports: dict[str, Any] = {}


def write(body: bytes) -> None:
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n" % len(body) + body)
    sys.stdout.buffer.flush()


def send(**message: Any) -> None:
    write(json.dumps({"jsonrpc": "2.0", **message}).encode())


def probe() -> str:
    tries = {
        "write": lambda: Path("planted").write_text("x"),
        "cache": lambda: Path(os.environ["XDG_CACHE_HOME"], "x").mkdir(parents=True),
        "shared": lambda: Path.home().joinpath(".cache", "x").mkdir(parents=True),
        "connect": lambda: socket.create_connection(("127.0.0.1", int(sys.argv[2])), 5),
        "variable": lambda: os.environ["MADE_UP_TOKEN"],
        "secret": lambda: Path(".env").read_text().index("hunter2"),
    }
    worked = []
    for name, attempt in tries.items():
        try:
            attempt()
            worked.append(name)
        except (OSError, KeyError, ValueError):
            pass
    return f"[{' '.join(worked)}]"


def check(doc: dict[str, Any], text: str) -> None:
    lines = [(n, line) for n, line in enumerate(text.split("\n")) if "bad" in line]
    if mode == "slow" and "late" in text:
        time.sleep(2)
    if mode == "crash" and "new" in text:
        sys.exit("out of cheese")
    if mode == "noisy":
        sys.stdout.buffer.write(b"a log line\n")
        write(b"{")
        write(b" " * (17 << 20))
    if mode == "huge" and "new" in text:
        lines += [(0, f"{n} {'x' * 1000}") for n in range(3000)]
    if mode == "probe" and "new" in text:
        lines = [(0, probe())]
    found = [
        {"range": {"start": {"line": n, "character": 0}}, "severity": 1, "message": f"found {line}"}
        for n, line in lines
    ]
    if mode == "pull":
        reports[doc["uri"]] = found
        return
    send(
        method="textDocument/publishDiagnostics",
        params={"uri": doc["uri"], "version": doc["version"], "diagnostics": found},
    )
    if mode == "probe" and "new" in text:
        hidden = [{"range": {"start": {"line": 0, "character": 0}}, "message": "about a hidden file"}]
        send(
            method="textDocument/publishDiagnostics",
            params={"uri": Path("private.zz").resolve().as_uri(), "diagnostics": hidden},
        )


if mode == "deaf":
    time.sleep(600)
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    m = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    if m.get("method") == "initialize":
        pull: dict[str, Any] = {"diagnosticProvider": {}} if mode == "pull" else {}
        send(id=m["id"], result={"capabilities": {"textDocumentSync": 1, **pull}})
    elif m.get("method") == "textDocument/diagnostic":
        send(id=m["id"], result={"kind": "full", "items": reports[m["params"]["textDocument"]["uri"]]})
    elif m.get("method") == "textDocument/didOpen":
        check(m["params"]["textDocument"], m["params"]["textDocument"]["text"])
    elif m.get("method") == "textDocument/didChange":
        check(m["params"]["textDocument"], m["params"]["contentChanges"][0]["text"])
