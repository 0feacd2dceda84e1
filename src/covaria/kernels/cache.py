"""Compiled kernels on disk, each under the digest of every source that it was compiled from.

Numba's own cache watches a kernel's file alone, although callees and constants from other files
are compiled in. It also numbers its files, so that after a failed write, or a race between two
kinds of CPU, an index can point to another build's machine code.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numba
import numpy as np

_ROOT = Path(__file__).parents[2]
_TOOLS = sys.version, np.__version__, numba.__version__, numba.config.BOUNDSCHECK
_IMPORT = re.compile(r"^ *(?:from (covaria[\w.]*) import (\([^)]*\)|.*)|import (covaria.*))", re.M)


def keep_on_disk(dispatcher: Any, cache_class: str) -> None:
    """Call this on import: after it, an upgrade could replace the sources of the loaded code.

    The cache builds on Numba's private names, and needs a writable folder with room. Whatever it
    fails at, the only cost is that the kernel compiles again.
    """
    with suppress(Exception):

        class Cache(resolve_name(cache_class)):  # type: ignore[misc]
            def load_overload(self, *arguments: Any) -> Any:
                with suppress(Exception):
                    return super().load_overload(*arguments)

            def save_overload(self, *arguments: Any) -> None:
                with suppress(Exception):
                    super().save_overload(*arguments)

        kept = Cache(dispatcher.py_func)
        kept._cache_file = _Builds(dispatcher.py_func, Path(kept.cache_path), kept._cache_file)
        dispatcher._cache = kept


class _Builds:
    """This stands in for the one index of Numba's cache, with an index for each build."""

    def __init__(self, function: Callable[..., Any], folder: Path, index: Any) -> None:
        self.folder, self.index_class = folder, type(index)
        self.kernel = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self.sources = sources_digest(function.__module__)

    def load(self, key: Any) -> Any:
        return self._index(key).load(key)

    def save(self, key: Any, build: Any) -> None:
        for file in self.folder.glob(f"{self.kernel}-*.nb[ic]"):
            if self.sources not in file.name:
                with suppress(OSError):
                    file.unlink()
        index = self._index(key)
        index.flush()  # The index may be what could not be read.
        index.save(key, build)

    def _index(self, key: Any) -> Any:
        """The key holds the types of the arguments and the kind of processor."""
        variant = _digest(repr((key, _TOOLS)).encode())
        return self.index_class(self.folder, f"{self.kernel}-{self.sources}-{variant}", None)


@cache
def sources_digest(module: str) -> str:
    """Digest a module's source with that of every module of Covaria that it leads to."""
    reached, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached[name], imported = _read(name)
            waiting += imported
    return _digest(repr(sorted(reached.items())).encode())


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """Return a module's digest and its imports. Parsing it in full would slow the import."""
    source = _file_of(module).read_text("utf-8")
    imported = []
    for origin, names, plain in _IMPORT.findall(source):
        imported += re.findall(r"covaria[\w.]*", plain) if plain else [origin]
        if origin and _file_of(origin).name == "__init__.py":
            members = (f"{origin}.{name}" for name in re.findall(r"\w+", names))
            imported += [member for member in members if _file_of(member).exists()]
    return _digest(source.encode()), imported


@cache
def _file_of(module: str) -> Path:
    path = _ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
