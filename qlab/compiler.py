"""`@compiled`: numba with IEEE arithmetic, and a cache that is never stale.

numba's own cache misses an edit to a function in another file, and is not read from a folder that
cannot be written, as on a shared install. This one names each entry after all the source behind it.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

PACKAGE = Path(__file__).parent
# All are read. The first that can be written takes new code.
CACHE_FOLDERS = (PACKAGE / "__pycache__" / "compiled", platformdirs.user_cache_path("qlab") / "compiled")


def compiled(function: F) -> F:
    """Compile on first call. Each float operation rounds once, and 1/0 is Inf, as in C."""
    dispatcher = numba.njit(function, error_model="numpy", nogil=True)
    dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


@functools.cache
def _source_digest(module: str) -> str:
    """A hash of a module's source and of all the qlab source that it imports, however indirectly."""
    sources: dict[Path, bytes] = {}
    pending = [module, __name__]
    while pending:
        path = PACKAGE.joinpath(*pending.pop().split(".")[1:])
        for file in path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]:
            if file not in sources:
                sources[file] = file.read_bytes()
                pending += re.findall(r"^(?:from|import) (qlab[\w.]*)", sources[file].decode(), re.MULTILINE)
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One file for each function, argument types, source, CPU and set of library versions."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}"
        # A closure may hold other compiled functions, and nothing else.
        parts = [function, *(cell.cell_contents for cell in function.__closure__ or ())]
        self.source = [(part.__qualname__, _source_digest(part.__module__)) for part in parts]

    def _file_name(self, signature: object, codegen: Any) -> str:
        versions = sys.version_info[:2], numba.__version__, np.__version__
        key = repr((self.source, signature, codegen.magic_tuple(), versions))
        return f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:20]}"

    def load_overload(self, signature: object, context: Any) -> Any:
        rtsys.initialize(context)  # all that cached code needs; the rest of the compiler is slow to import
        for folder in CACHE_FOLDERS:
            # An entry that is missing or cut short is compiled again.
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                entry = pickle.loads((folder / self._file_name(signature, context.codegen())).read_bytes())
                return compiler.CompileResult._rebuild(context, *entry)
        return None

    def save_overload(self, signature: object, result: Any) -> None:
        for folder in CACHE_FOLDERS:
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                draft = folder / uuid.uuid4().hex
                draft.write_bytes(serialize.dumps(result._reduce()))
                draft.replace(folder / self._file_name(signature, result.codegen))
                return
