"""Kernels: functions that numba compiles when that pays, and keeps on disk.

A kernel that is not on disk runs as Python, until a job is too large for that or the process has
spent `PYTHON_SECONDS` so. From then on, every kernel is compiled. Importing this loads numba.
"""

import hashlib
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, update_wrapper
from types import FunctionType
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from treesearch.core import ties
from treesearch.core.errors import check_choice
from treesearch.core.scopes import set_to
from treesearch.core.uncompiled import GivenUp, Interpreter, PlainList

F = TypeVar("F", bound=Callable[..., Any])
Signature: TypeAlias = tuple[numba.types.Type, ...]

SETTING = "TREESEARCH_COMPILE"
"""The environment variable that, set to "always", keeps kernels from running as Python."""
PYTHON_SECONDS = 3.0
"""About a tenth of the time that compiling the kernels of a first job takes."""
_SECONDS_TO_LOOK_ON_DISK = 0.001

KERNELS: dict[FunctionType, "Kernel"] = {}
_SUBROUTINES: set[object] = set()
_ALWAYS = ContextVar("always", default=False)
_REFUSING = ContextVar("refusing", default=False)
_IN_COMPILER = ContextVar("in_compiler", default=False)


class Kernel:
    """A function of arrays and numbers, which Python and other kernels can call."""

    def __init__(self, function: FunctionType) -> None:
        options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
        self.function = function
        try:
            self.dispatcher = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
            self.dispatcher = numba.njit(**options)(function)
        self._numba_type_ = numba.typeof(self.dispatcher)  # By this, other kernels can call it.
        update_wrapper(self, function)

    def __call__(self, *arguments: object) -> object:
        """Run the compiled code if there is any; else run as Python if allowed; else compile."""
        try:
            return self.dispatcher(*arguments)
        except _NotOnDisk as missing:
            signature = missing.signature
        except SystemError as error:
            # Ctrl-C comes out as this, if it falls while numba wraps the result.
            cause = error.__cause__
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
        with suppress(GivenUp):
            return _ALLOWANCE.run_as_python(self, signature, arguments)
        arguments = tuple(a.typed if isinstance(a, PlainList) else a for a in arguments)
        self.compile(tuple(map(numba.typeof, arguments)))
        return self.dispatcher(*arguments)

    def compile(self, signature: Signature) -> None:
        """Compile it for some types of arguments, and store the code."""
        with set_to(_IN_COMPILER, True), _ctrl_c_between_passes():
            self.dispatcher.compile(signature)

    def __reduce__(self) -> str:
        """Pickle it by its name in its module, as a function is."""
        return self.function.__name__


def kernel(function: F) -> F:
    """Make a function a `Kernel`. It takes its arguments by position."""
    assert isinstance(function, FunctionType)
    # numba names the stored code after the function, and watches only the function's own file. With
    # a digest in the name, a change to an imported subroutine or number makes it compile again too.
    digest = hashlib.sha256(b"".join(_built_from(function.__globals__, set())))
    function.__qualname__ += f"_{digest.hexdigest()[:12]}"
    KERNELS[function] = Kernel(function)
    return cast(F, KERNELS[function])


def can_store_kernels() -> bool:
    """Whether numba finds a folder that it can write compiled code to."""
    try:
        numba.njit(cache=True)(ties.difference)
    except RuntimeError:
        return False
    return True


def source_of(value: object) -> FunctionType | None:
    """The Python function of a kernel or a subroutine, or None for anything else."""
    if isinstance(value, Kernel):
        return value.function
    return value if isinstance(value, FunctionType) and value in _SUBROUTINES else None


def _built_from(module: dict[str, Any], seen: set[str]) -> Iterator[bytes]:
    """A module's source, the numbers that it imports, and the same for its imported subroutines."""
    if module["__name__"] in seen:
        return
    seen.add(module["__name__"])
    yield module["__loader__"].get_data(module["__file__"])
    for name, value in module.items():
        if isinstance(value, int | float):
            yield f"{name}={value!r}".encode()
        elif function := source_of(value):
            yield from _built_from(function.__globals__, seen)


def _jitable(function: F, **options: bool) -> F:
    _SUBROUTINES.add(function)
    return cast(F, register_jitable(error_model="numpy", **options)(function))


def subroutine(function: F) -> F:
    """For functions that only kernels call. They need no Python wrapper, so they compile sooner."""
    return _jitable(function)


def borrowing(function: F) -> F:
    """A subroutine that makes and returns no arrays, and so need not count references to any."""
    return _jitable(function, _nrt=False)


def inlined(function: F) -> F:
    """A borrowing subroutine of inner loops."""
    return _jitable(function, _nrt=False, forceinline=True)


difference = inlined(ties.difference)


class _Allowance:
    """The time for which this process may still run kernels as Python."""

    def __init__(self) -> None:
        self.seconds = PYTHON_SECONDS
        self._put_off: dict[tuple[Kernel, Signature], None] = {}  # What ran as Python, in order.
        self._threads = threading.local()

    def run_as_python(
        self, kernel: Kernel, signature: Signature, arguments: tuple[object, ...]
    ) -> object:
        """The kernel's result. `GivenUp` is raised if it is to be compiled instead."""
        setting = os.environ.get(SETTING) or "auto"
        check_choice(SETTING, setting, ("auto", "always"))
        if setting == "always" or _ALWAYS.get():
            raise GivenUp
        if self.seconds <= 0:
            self._use_up()
            raise GivenUp
        if "interpreter" not in vars(self._threads):
            self._threads.interpreter = Interpreter(source_of)
        began = time.thread_time()
        try:
            result = self._threads.interpreter.run(kernel.function, arguments, self.seconds)
        except GivenUp:
            self._use_up()
            raise
        self.seconds -= time.thread_time() - began + _SECONDS_TO_LOOK_ON_DISK
        if not any(isinstance(argument, PlainList) for argument in arguments):
            self._put_off[kernel, signature] = None
        return result

    def _use_up(self) -> None:
        """Compile what has run as Python so far, so that the job's next run finds it on disk."""
        self.seconds = 0.0
        put_off, self._put_off = self._put_off, {}
        for kernel, signature in list(put_off):
            kernel.compile(signature)


_ALLOWANCE = _Allowance()


class NotCompiled(BaseException):
    """Raised under `only_compiled` by a kernel that is not on disk.

    It is no `Exception`, so that it passes the handlers of a method's own errors.
    """


class _NotOnDisk(BaseException):
    """Stops numba before it compiles, so that a `Kernel` can decide."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature


class _OnStart(event.Listener):  # type: ignore[misc]
    """Calls a function at the start of each of numba's events of some kind."""

    def __init__(self, react: Callable[[event.Event], None]) -> None:
        self._react = react

    def on_start(self, started: event.Event) -> None:
        self._react(started)

    def on_end(self, ended: event.Event) -> None:
        """numba requires both methods."""


def _before_compiling(compiling: event.Event) -> None:
    """Stop numba from compiling one of our functions, or tell the user that it is about to.

    numba sends no such event for code that it finds on disk.
    """
    function = compiling.data["dispatcher"].py_func
    is_ours = (function.__module__ or "").startswith(("treesearch.", "combiners."))
    if is_ours and _REFUSING.get():
        raise NotCompiled
    if function in KERNELS and not _IN_COMPILER.get():
        raise _NotOnDisk(tuple(compiling.data["args"]))
    if is_ours or function in KERNELS:
        _tell_of_compiling()


event.register("numba:compile", _OnStart(_before_compiling))


@cache
def _tell_of_compiling() -> None:
    """Say once why the program waits. Python prints a warning on stderr, if no one else does."""
    is_worker = multiprocessing.parent_process() is not None
    logging.getLogger("treesearch").log(
        logging.INFO if is_worker else logging.WARNING,
        "Compiling kernels on their first use; later runs load them from disk.",
    )


@contextmanager
def _ctrl_c_between_passes() -> Iterator[None]:
    """Hold Ctrl-C back until the compiler starts its next pass, or has stored its code.

    Python would drop it inside one of LLVM's callbacks. And numba writes a kernel's index before
    its code, so an interruption between the two could leave the index naming other code.
    """
    usual_handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual_handler):
        yield
        return
    held: list[int] = []

    def deliver(_: event.Event | None = None) -> None:
        if held and threading.current_thread() is threading.main_thread():
            held.clear()
            usual_handler(signal.SIGINT, None)  # With no frame, the commands' handler acts at once.

    signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        with event.install_listener("numba:run_pass", _OnStart(deliver)):
            yield
    finally:
        signal.signal(signal.SIGINT, usual_handler)
        deliver()


def always_compiled() -> AbstractContextManager[None]:
    """Run no kernel as Python, in this thread alone: for work that is repeated or timed."""
    return set_to(_ALWAYS, True)


def only_compiled() -> AbstractContextManager[None]:
    """Raise `NotCompiled` at the first kernel that is not on disk yet, in this thread alone."""
    return set_to(_REFUSING, True)
