"""The worker that runs a model's Python cells.

It confines itself before it reads the first cell. From then on it is untrusted:
the kernel holds it, and belay checks every frame that it sends.
"""

from __future__ import annotations

import builtins
import errno
import io
import json
import os
import sys
from _thread import allocate_lock
from types import SimpleNamespace
from typing import Any

INBOX, OUTBOX = 3, 4
CHUNK = 1 << 16
MAX_FRAME = 32 << 20

# A courtesy that steers the model to the broker. It is not a boundary.
MODULES = """__future__ abc array ast base64 binascii bisect calendar cmath codecs collections
    contextlib copy csv dataclasses datetime decimal difflib enum fnmatch fractions functools
    graphlib hashlib heapq html io itertools json keyword math numbers operator posixpath pprint
    random re shlex statistics string struct textwrap time tokenize tomllib traceback typing
    unicodedata urllib.parse uuid zlib"""


class Channel:
    """Frames to and from belay: a four-byte length, then JSON."""

    def __init__(self) -> None:
        self.inbox = os.fdopen(INBOX, "rb")
        self.outbox = os.fdopen(OUTBOX, "wb")
        self.sending = allocate_lock()
        self.calling = allocate_lock()

    def send(self, **frame: object) -> None:
        data = json.dumps(frame).encode()
        if len(data) > MAX_FRAME:
            raise ValueError(f"a call may carry {MAX_FRAME >> 20} MiB at most")
        with self.sending:
            self.outbox.write(len(data).to_bytes(4, "big") + data)
            self.outbox.flush()

    def receive(self) -> Any:
        size = self.inbox.read(4)
        if len(size) < 4:
            os._exit(0)
        return json.loads(self.inbox.read(int.from_bytes(size, "big")))

    def call(self, op: str, **args: object) -> Any:
        with self.calling:
            self.send(type="call", op=op, args={k: v for k, v in args.items() if v is not None})
            reply = self.receive()
        if "error" in reply:
            if reply.get("refused"):
                raise PermissionError(reply["error"])
            missing = reply["error"].endswith(os.strerror(errno.ENOENT).lower())
            raise (FileNotFoundError if missing else OSError)(reply["error"])
        return reply.get("value")


class Printer(io.TextIOBase):
    """Sends what a cell prints at once, so that a killed cell's output is not lost."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    def write(self, text: str) -> int:
        for start in range(0, len(text), CHUNK):
            self.channel.send(type="output", text=text[start : start + CHUNK])
        return len(text)


class Output(str):
    """What a command printed, with its exit code."""

    exit_code = 0


def interface(channel: Channel) -> dict[str, object]:
    """Returns the names through which a cell reaches the world."""
    call = channel.call

    def run(command: str, timeout: float | None = None, reason: str | None = None) -> Output:
        result = call("workspace.run", command=command, timeout=timeout, reason=reason)
        output = Output(result["output"])
        output.exit_code = result["exit_code"]
        return output

    def git(verb: str) -> object:
        return lambda *args: call("git", args=[verb, *map(str, args)])

    return {
        "workspace": SimpleNamespace(
            read=lambda path: call("workspace.read", file_path=path),
            write=lambda path, content: call("workspace.write", file_path=path, content=content),
            edit=lambda path, old, new, replace_all=None: call(
                "workspace.edit", file_path=path, old_string=old, new_string=new, replace_all=replace_all
            ),
            patch=lambda edits: call("workspace.patch", edits=list(edits)),
            glob=lambda pattern, path=None: call("workspace.glob", pattern=pattern, path=path) or [],
            grep=lambda pattern, path=None, glob=None: (
                call("workspace.grep", pattern=pattern, path=path, glob=glob) or []
            ),
            run=run,
        ),
        "git": SimpleNamespace(**{verb: git(verb) for verb in ("status", "diff", "log", "show", "blame")}),
        "message": lambda text: call("message", text=str(text)),
        "mode": SimpleNamespace(
            current=lambda: call("mode.current"),
            exit_to_build=lambda plan: call("mode.exit_to_build", plan=plan),
        ),
        "todo": SimpleNamespace(get=lambda: call("todo"), set=lambda items: call("todo", items=list(items))),
    }


def limited_import(name: str, scope: Any = None, local: Any = None, fromlist: Any = None, level: int = 0) -> Any:
    modules = MODULES.split()
    wanted = [f"{name}.{part}" for part in fromlist or ()] or [name]
    allowed = name.partition(".")[0] in modules or name in modules or all(w in modules for w in wanted)
    # The interpreter's own imports, such as strptime's, pass a list.
    if not allowed and not isinstance(fromlist, list):
        raise ImportError(
            f"{name} is not available in a cell. For files and commands use workspace.read, .write, .glob, "
            f".grep and .run. These can be imported: {', '.join(modules[1:])}"
        )
    return __import__(name, scope, local, fromlist, level)


def confine(setup: dict[str, Any]) -> None:
    """Sets the limits and installs the last filter, which denies exec. Any failure is fatal."""
    import resource

    cpu = setup["cpu_secs"]
    limits = {resource.RLIMIT_CPU: (cpu, cpu + 1), resource.RLIMIT_CORE: (0, 0), resource.RLIMIT_NOFILE: (64, 64)}
    if sys.platform == "linux":
        limits[resource.RLIMIT_AS] = (setup["memory_mb"] << 20,) * 2
    for limit, values in limits.items():
        resource.setrlimit(limit, values)
    if not setup["filter"]:
        return

    import ctypes

    class Program(ctypes.Structure):
        _fields_ = (("length", ctypes.c_ushort), ("code", ctypes.c_char_p))

    code = bytes.fromhex(setup["filter"])
    program = Program(len(code) // 8, code)
    set_seccomp, mode_filter = 22, ctypes.c_ulong(2)
    if ctypes.CDLL(None, use_errno=True).prctl(set_seccomp, mode_filter, ctypes.byref(program)) != 0:
        raise OSError(ctypes.get_errno(), "cannot install the seccomp filter")


def show_error(error: BaseException, sources: dict[str, str]) -> None:
    import linecache
    import traceback

    for name, code in sources.items():
        linecache.cache[name] = (len(code), None, code.splitlines(True), name)
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if frame.filename != "<string>"]
    print("".join(report.format()), end="")
    # Only the kernel's errors name a file. The broker's have their own advice.
    if isinstance(error, OSError) and error.filename is not None:
        print("[a cell cannot open files itself; use workspace.read, .write and .glob]")


def has_memory() -> bool:
    try:
        bytearray(8 << 20)
    except MemoryError:
        return False
    return True


def serve() -> None:
    channel = Channel()
    confine(channel.receive())
    os.environ.clear()
    scope: dict[str, object] = {
        "__name__": "__main__",
        "__builtins__": {**vars(builtins), "__import__": limited_import, "exit": sys.exit, "quit": sys.exit},
    }
    scope.update(interface(channel))
    sources: dict[str, str] = {}
    printer = Printer(channel)
    channel.send(type="ready")
    while True:
        name = f"<cell {len(sources) + 1}>"
        sources[name] = channel.receive()["code"]
        sys.stdout = sys.stderr = printer
        failed = False
        try:
            exec(compile(sources[name], name, "exec", dont_inherit=True), scope)  # noqa: S102
        except SystemExit as error:
            failed = bool(error.code)
            if failed:
                print(f"SystemExit: {error.code}", file=printer)
        except BaseException as error:  # noqa: BLE001
            failed, sys.stdout = True, printer
            if isinstance(error, MemoryError) and not has_memory():
                os._exit(12)
            show_error(error, sources)
        channel.send(type="done", failed=failed)


def describe() -> None:
    """Prints where this interpreter really is, past any shim or virtual environment."""
    paths = {os.path.dirname(os.__file__), *(p for p in sys.path if p.endswith("lib-dynload"))}
    if sys.platform == "linux":
        with open("/proc/self/maps") as maps:
            mapped = {line.split(None, 5)[-1].strip() for line in maps}
        libraries = {p for p in mapped if p.startswith("/") and ".so" in os.path.basename(p)}
        paths.update(map(os.path.dirname, libraries))
        loaders = [p for p in libraries if os.path.basename(p).startswith("ld")]
    else:
        paths.add(sys.base_prefix)
        loaders = []
    executable = os.path.realpath(getattr(sys, "_base_executable", None) or sys.executable)
    found = {"executable": executable, "loaders": loaders, "paths": sorted(map(os.path.realpath, paths))}
    print(json.dumps({**found, "name": sys.implementation.name, "version": sys.version_info[:3]}))


if __name__ == "__main__":
    describe() if sys.argv[1:] == ["describe"] else serve()
