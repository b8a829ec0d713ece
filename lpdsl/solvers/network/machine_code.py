"""Runs a function as machine code that Numba made once, without importing Numba again.

Loading from Numba's own cache takes half a second and 100 MB, which is more than most networks take to
solve. So the object file is kept instead, and llvmlite links it in a tenth of that time. The price is that
the function gets bare pointers: it may only index its arrays, and it must not raise.

The first compile runs in a process of its own, which finishes even if the solve that asked for it is stopped
or loses a race. Otherwise a solver that always lost for lack of its code would never get it. Meanwhile
Python interprets the function, so that a job which it can finish first does not wait.
"""

from __future__ import annotations

import ctypes
import hashlib
import inspect
import os
import pickle
import platform
import re
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from lpdsl.core.caches import cache_folder
from lpdsl.core.errors import ModelError
from lpdsl.core.jobs import TICK, stoppable
from lpdsl.core.solution import Options, Stopped
from lpdsl.files.atomic import replacing

#: It takes one named tuple, of whole numbers, contiguous arrays and further such tuples.
Kernel: TypeAlias = Callable[[Any], int]

#: Interpreting goes on until it has taken about as long as the alternative would.
_LOADING_SECONDS, _COMPILING_SECONDS = 0.03, 3.0
#: After so many seconds of interpreting, the compile starts beside it.
_PATIENCE = 0.3
_ENTRY = "entry"
#: The first process ends at once, so that nobody has to wait for the second.
_COMPILE = (
    "import os, sys; os.fork() and os._exit(0); sys.path[:] = sys.argv[2:]; import pickle;"
    f"from {__name__} import _store; _store(*pickle.loads(bytes.fromhex(sys.argv[1])))"
)


class MachineCode:
    """A kernel that is interpreted while its jobs are small and few, and otherwise runs as machine code."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._loaded: dict[tuple[Any, ...], Callable[[Any], int]] = {}
        self._ordered: set[Path] = set()
        self._seconds_interpreted = 0.0

    def __call__(self, argument: Any, options: Options, is_small: bool, is_moderate: bool = False) -> int:
        """Raises `Stopped` if a limit comes during a first compile.

        Python runs a small job in hundredths of a second, and a moderate one in about a second.
        """
        leaves = _leaves(argument)
        types = tuple([getattr(leaf, "dtype", None) for leaf in leaves])
        if types not in self._loaded:
            is_brief = is_small and self._seconds_interpreted < _LOADING_SECONDS
            is_bearable = is_small or (is_moderate and options.remaining > _COMPILING_SECONDS)
            if is_brief or (is_bearable and self._is_awaited(argument, types, is_small)):
                started = time.thread_time()
                # Python indexes a `memoryview` several times as fast as an array.
                result = self._kernel(_mapped(argument, memoryview))
                self._seconds_interpreted += time.thread_time() - started
                return result
            path = _path(self._kernel, types)
            self._loaded[types] = _linked(_object_code(self._kernel, _example(argument), path, options))
        words = [_address(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
        return self._loaded[types](struct.pack(f"{len(words)}q", *words))

    def _is_awaited(self, argument: Any, types: tuple[Any, ...], is_small: bool) -> bool:
        """Whether to interpret for lack of the code. Once that takes long, it is compiled meanwhile."""
        path, spent = _path(self._kernel, types), self._seconds_interpreted
        if (path and path.exists()) or spent >= _COMPILING_SECONDS:
            return False
        if path and path not in self._ordered and os.name == "posix" and (spent > _PATIENCE or not is_small):
            self._ordered.add(path)
            # If the lock is taken, another process is already compiling.
            with suppress(OSError, Stopped):
                _start_compiling(self._kernel, _example(argument), path, Options(0))
        return True


def _example(argument: Any) -> Any:
    return _mapped(argument, lambda array: np.empty(0, array.dtype))


def _linked(code: bytes) -> Callable[[Any], int]:
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    entry: Any = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(engine.get_function_address(_ENTRY))
    # The code lives as long as its engine.
    entry.engine = engine
    return entry  # type: ignore[no-any-return]


def _address(array: Any) -> int:
    """This is faster than `array.ctypes.data`, and refuses an array that is not contiguous."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array)) if array.size else 0


def _leaves(values: tuple[Any, ...]) -> list[Any]:
    leaves = []
    for value in values:
        if isinstance(value, tuple):
            leaves += _leaves(value)
        else:
            leaves.append(value)
    return leaves


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """With each array changed."""
    if isinstance(value, tuple):
        return type(value)(*(_mapped(part, change) for part in value))
    return change(value) if isinstance(value, np.ndarray) else value


def _modules(kernel: Kernel) -> list[ModuleType]:
    """The kernel's module, and those beside it whose functions it imports."""
    package = kernel.__module__.rpartition(".")[0]
    functions = inspect.getmembers(sys.modules[kernel.__module__], inspect.isfunction)
    names = sorted({function.__module__ for _, function in functions})
    return [sys.modules[name] for name in names if name.rpartition(".")[0] == package]


def _path(kernel: Kernel, types: tuple[Any, ...]) -> Path | None:
    if (folder := cache_folder()) is None:
        return None
    sources = [Path(file).read_bytes() for file in (*map(inspect.getfile, _modules(kernel)), __file__)]
    key = hashlib.sha256(repr((sys.platform, platform.machine(), types, sources)).encode()).hexdigest()
    return folder / f"{kernel.__module__}-{key[:24]}.o"


def _object_code(kernel: Kernel, example: Any, path: Path | None, options: Options) -> bytes:
    if path is None:
        return stoppable(lambda _: _compile(kernel, example), options)
    if not path.exists() and os.name == "posix":
        with suppress(OSError):
            _start_compiling(kernel, example, path, options)
            with _locked(path, options):
                pass
    if path.exists():
        return path.read_bytes()
    return stoppable(lambda _: _store(kernel, example, path), options)


def _start_compiling(kernel: Kernel, example: Any, path: Path, options: Options) -> None:
    """The new process inherits a lock, so that only one compiles however many solves are waiting."""
    import subprocess

    job = pickle.dumps((kernel, example, path)).hex()
    with _locked(path, options) as lock:
        if not path.exists():
            subprocess.run(
                [sys.executable, "-c", _COMPILE, job, *map(str, sys.path)],
                # Numba's settings, such as those for debugging, must not shape code that later runs will use.
                env={name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lock],
                start_new_session=True,
            )


@contextmanager
def _locked(path: Path, options: Options) -> Iterator[int]:
    import fcntl

    with path.with_suffix(".lock").open("w") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            options.raise_if_stopped()
            time.sleep(TICK)
        yield lock.fileno()


def _store(kernel: Kernel, example: Any, path: Path) -> bytes:
    code = _compile(kernel, example)
    with suppress(ModelError), replacing(path) as temporary:
        temporary.write_bytes(code)
    return code


def _compile(kernel: Kernel, example: Any) -> bytes:
    import llvmlite.binding as llvm
    import numba
    from numba.extending import register_jitable

    types: Any = numba.types

    def type_of(value: Any) -> Any:
        if isinstance(value, tuple):
            return types.BaseTuple.from_types([type_of(part) for part in value], type(value))
        return types.CPointer(numba.from_dtype(value.dtype)) if isinstance(value, np.ndarray) else types.int64

    for module in _modules(kernel):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                register_jitable(error_model="numpy")(function)
    signature = types.int64(types.CPointer(type_of(example)))
    callback = numba.cfunc(signature, error_model="numpy")(lambda pointer: kernel(pointer[0]))
    # Numba adds code to report an exception. It is never reached, so what it calls is left empty.
    text = re.sub(
        r"^declare (.* @(?:Py|numba_|NRT_)\w+\(.*\)).*$",
        r"define internal \1 { unreachable }",
        callback.inspect_llvm(),
        flags=re.MULTILINE,
    )
    code = llvm.parse_assembly(re.sub(r"(@Py\w+) = external global i8", r"\1 = internal global i8 0", text))
    code.get_function(callback.native_name).name = _ENTRY
    return bytes(_target_machine().emit_object(code))


def _target_machine() -> Any:
    """For any processor of this kind, since machines may share a home folder."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(opt=3, jit=True)
