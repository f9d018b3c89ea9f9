"""On Python's path, it takes from a process what macOS lacks. psutil has its own ways there."""

import builtins
import io
import os
import sys


def _hiding(function):
    def call(path=".", *rest, **options):
        is_hidden = not isinstance(path, int) and f"{os.fsdecode(path)}/".startswith("/proc/")
        frame = sys._getframe()
        while is_hidden and (frame := frame.f_back):
            is_hidden = "/psutil/" not in frame.f_code.co_filename
        if is_hidden:
            raise FileNotFoundError(2, "No such file or directory", path)
        return function(path, *rest, **options)

    return call


builtins.open = io.open = _hiding(io.open)
for name in ("stat", "lstat", "open", "scandir", "listdir", "readlink"):
    hidden = _hiding(real := getattr(os, name))
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if real in able:
            able.add(hidden)
    setattr(os, name, hidden)
for name in ("sched_getaffinity", "sched_setaffinity", "posix_fadvise", "fdatasync"):
    delattr(os, name)
