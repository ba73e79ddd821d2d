"""Makes the calls that the broker performs, and prints what came of each."""

import ctypes
import errno
import multiprocessing
import os
import socket
import stat
import subprocess
import tempfile
import threading
from pathlib import Path


def show(text):
    try:
        result = eval(text)
    except OSError as error:
        result = errno.errorcode[error.errno]
    print(text, "->", result)


def opened(path, flags, mode=0o666, **more):
    fd = os.open(path, flags, mode, **more)
    try:
        return oct(os.fstat(fd).st_mode), os.get_inheritable(fd)
    finally:
        os.close(fd)


def mode(path):
    return oct(os.lstat(path).st_mode)


def through_fifo():
    os.mkfifo("fifo")
    writer = subprocess.Popen("echo sent > fifo", shell=True)
    return open("fifo").read(), writer.wait(), stat.S_ISFIFO(os.stat("fifo").st_mode)


def unnamed():
    fd = os.open(".", os.O_TMPFILE | os.O_RDWR, 0o640)
    os.write(fd, b"kept")
    os.link(f"/proc/self/fd/{fd}", "named", src_dir_fd=fd, follow_symlinks=True)
    return open("named").read(), mode("named")


def reopened(fd):
    os.write(fd, b"again")
    return open(f"/dev/fd/{fd}").read()


def in_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(Path("/proc/thread-self/stat").read_text().split()[0]))
    thread.start(), thread.join()
    return found == [str(thread.native_id)]


def echo(family, address):
    server = socket.socket(family)
    server.bind(address), server.listen()
    client = socket.socket(family)
    client.connect(server.getsockname())
    client.send(b"ping")
    return server.accept()[0].recv(9)


def port_is_free_again():
    with socket.socket() as first:
        first.bind(("127.0.0.1", 0))
        address = first.getsockname()
    return echo(socket.AF_INET, address)


def run_at_once():
    for _ in range(100):
        with open("script", "w") as file:
            file.write("#!/bin/sh\n")
        os.chmod("script", 0o755)
        subprocess.run(["./script"], check=True)


def shared():
    with multiprocessing.Manager() as manager, multiprocessing.Lock():
        return manager.dict(a=1)["a"]


R, W, C, X = os.O_RDONLY, os.O_WRONLY, os.O_CREAT, os.O_EXCL
libc = ctypes.CDLL(None)
os.chdir(tempfile.mkdtemp(dir="."))
os.umask(0o022)
for line in """
opened("f", W | C), opened("f", R), opened("f", R | C)
opened("f", W | C | X)
opened("missing", R)
opened("missing/f", W | C)
opened("f/", R)
opened("f/g", R)
opened("new/", W | C)
opened("f", R | os.O_DIRECTORY)
opened("", R)
opened("n" * 300, W | C)
os.mkdir("d/"), mode("d"), opened("d/", R), opened("d/../d/.", R)
opened("d", W)
os.mkdir("d")
os.umask(0), opened("wide", W | C), os.mkdir("w"), mode("w")
os.umask(0o077), opened("narrow", W | C), os.mkdir("n"), mode("n"), os.umask(0o022)
os.symlink("f", "l"), opened("l", R), os.readlink("l")
opened("l", R | os.O_NOFOLLOW)
os.symlink("later", "dangling"), opened("dangling", W | C), mode("later")
os.symlink("nowhere", "broken"), opened("broken", W | C | X)
os.symlink("loop", "loop"), opened("loop", R)
os.symlink(os.path.abspath("d"), "ld"), opened("ld/in", W | C), os.listdir("ld/"), opened("ld/../f", R)
opened("in", R, dir_fd=os.open("d", R))
opened("in", R, dir_fd=999)
os.link("f", "hard"), os.stat("f").st_nlink
os.link("l", "hardl", follow_symlinks=False), mode("hardl")
os.link("f", "hard")
os.rename("hard", "d/moved"), os.rename("d", "e/"), sorted(os.listdir("e"))
os.rename("f", "e")
os.rename("missing", "g")
libc.renameat2(-100, b"wide", -100, b"narrow", 2), mode("wide")
libc.renameat2(-100, b"wide", -100, b"narrow", 1)
os.unlink("e")
os.rmdir("e")
os.rmdir("f")
os.rmdir("w/"), os.unlink("l"), os.path.exists("f")
os.truncate("f", 7), os.stat("f").st_size, opened("f", W | os.O_TRUNC), os.stat("f").st_size
os.chmod("f", 0o400), mode("f"), os.chmod(os.open("f", R), 0o644), mode("f")
os.chown("f", os.getuid(), -1), os.lchown("broken", -1, os.getgid())
os.utime("f", (1, 2)), os.stat("f").st_mtime, os.utime(os.open("f", R), (3, 4)), os.stat("f").st_mtime
os.utime("broken", (5, 6), follow_symlinks=False), os.lstat("broken").st_mtime
os.utime("f"), os.stat("f").st_mtime > 1e9
os.setxattr("f", "user.a", b"b"), os.getxattr("f", "user.a"), os.removexattr("f", "user.a"), os.listxattr("f")
unnamed()
reopened(os.memfd_create("m")), reopened(os.dup((file := tempfile.TemporaryFile()).fileno()))
open("/proc/self/stat").read().split()[0] == str(os.getpid()), in_thread()
"python" in open("/proc/self/maps").read(), len(open("/proc/mounts").read()) > 0
os.listdir("/proc/self/cwd/e") == os.listdir("e")
len(open("/dev/urandom", "rb").read(3)), opened("/dev/null", os.O_RDWR), os.isatty(os.openpty()[1])
through_fifo()
echo(socket.AF_UNIX, "socket"), echo(socket.AF_UNIX, f"\\0{os.getcwd()}"[:100]), echo(socket.AF_INET, ("", 0))
echo(socket.AF_UNIX, "socket")
port_is_free_again()
run_at_once()
shared()
""".strip().splitlines():
    show(line)
