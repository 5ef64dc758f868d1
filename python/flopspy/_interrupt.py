"""Raises an exception in a thread, at a place where the program can go on afterwards.

Python's own asynchronous exceptions land wherever the interpreter next looks for them. After
`with torch.no_grad(): y = a @ b`, that is at the start of `__exit__`, which then never runs. So a
thread's own call is followed by a trace function, which raises as if the call had. For others'
calls, the main thread is asked to look where it is before it raises. Any other thread can only be
looked at from outside, and sent an asynchronous exception.
"""

from __future__ import annotations

import ctypes
import sys
import threading
import weakref
from types import CodeType, FrameType
from typing import Any, Callable, Generator, Iterator

_set_async_exception = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.c_void_p)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)

_add_pending_call = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(
    ("Py_AddPendingCall", ctypes.pythonapi)
)

_CLEANING_UP = {"__exit__", "__del__"}
_UNDISTURBED = {*_CLEANING_UP, "__enter__", "_find_and_load"}
_LOCKING = {
    "threading",
    "queue",
    "weakref",
    "_weakrefset",
    "logging",
    "concurrent",
    "asyncio",
    "selectors",
}

# Python runs a pending call again up to 32 times before it goes on.
_MOST_QUICK_RETRIES = 2000


def _handler_at(code: CodeType, offset: int) -> int | None:
    import dis

    entries = getattr(dis.Bytecode(code), "exception_entries", ())
    return next((entry.target for entry in entries if entry.start <= offset < entry.end), None)


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _is_delicate(frame: FrameType) -> bool:
    names = frame.f_globals
    return str(names.get("__name__")).partition(".")[0] in _LOCKING or (
        names.get("__package__") == __package__
    )


def _is_in_operator(frame: FrameType) -> bool:
    """Python looks for exceptions after a call, but not after an operator."""
    import dis

    return dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith(("BINARY_", "INPLACE_"))


class _PendingCall:
    """Runs a function on the main thread, as the truth test that Py_AddPendingCall() is given."""

    function: Callable[[FrameType], None] | None = None

    def add(self, function: Callable[[FrameType], None]) -> None:
        is_waiting, self.function = self.function, function
        test = ctypes.cast(ctypes.pythonapi.PyObject_IsTrue, ctypes.c_void_p)
        if not is_waiting and _add_pending_call(test, id(self)) != 0:
            self.function = None

    def __bool__(self) -> bool:
        function, self.function = self.function, None
        frame = sys._getframe().f_back
        if function and frame:
            function(frame)
        return False


_on_main_thread = _PendingCall()


def _trace_nothing(frame: FrameType, event: str, argument: object) -> None:
    return None


class _Trap:
    """Traces one frame until it raises, then gives a debugger its trace functions back."""

    def __init__(
        self, frame: FrameType, make_error: Callable[[FrameType], BaseException | None]
    ) -> None:
        self.frame: FrameType | None = frame
        self.call_offset = frame.f_lasti
        self._make_error = make_error
        self._awaits_return = False
        self._before = (sys.gettrace(), frame.f_trace, frame.f_trace_opcodes)
        frame.f_trace = self
        frame.f_trace_opcodes = True
        sys.settrace(_trace_nothing)

    def __call__(self, frame: FrameType, event: str, argument: object) -> Any:
        if event in ("line", "opcode"):
            # `return f(x)` leaves its `with` or `try` at once, and their clean-up must still run.
            code = frame.f_code
            self._awaits_return = self._awaits_return or (
                _handler_at(code, frame.f_lasti) != _handler_at(code, self.call_offset)
            )
            if self._awaits_return:
                return None
        errors = [] if event == "exception" else [self._make_error(frame)]
        if not any(errors):
            self.remove()
            return None
        # Python now turns tracing off and drops this trap. No traceback may keep it from __del__.
        del self
        raise errors.pop()  # type: ignore[misc]

    def remove(self) -> None:
        frame, self.frame = self.frame, None
        if frame:
            function, frame.f_trace, frame.f_trace_opcodes = self._before
            sys.settrace(function)

    __del__ = remove


class Interrupter:
    """For the thread that makes it.

    `arguments` gives those of the exception that is due in a frame, or None.
    """

    def __init__(
        self, kind: type[Exception], arguments: Callable[[FrameType], tuple[Any, ...] | None]
    ) -> None:
        self._kind, self._arguments = kind, arguments
        self._thread = threading.get_ident()
        self._lock = threading.RLock()
        self._trap: Callable[[], _Trap | None] = lambda: None
        self._latest: Callable[[], BaseException | None] = lambda: None
        self._sent: type[Exception] | None = None
        self._from_signal: list[BaseException] = []
        self._is_wanted = False
        self._retries = 0
        # A whole program may run inside an import.
        self._outer = [f for f in frames_from(sys._getframe()) if f.f_code.co_name in _UNDISTURBED]

    def _is_inside(self, frame: FrameType, functions: set[str]) -> bool:
        frames = frames_from(frame)
        return any(each.f_code.co_name in functions and each not in self._outer for each in frames)

    def _make_error(self, frame: FrameType) -> BaseException | None:
        if self._from_signal:
            return self._from_signal.pop()
        arguments = self._arguments(frame)
        if not arguments:
            return None
        error = self._kind(*arguments)
        self._latest, self._is_wanted = weakref.ref(error), False
        return error

    def own_calls(self) -> Generator[None, None, None]:
        """Is resumed by the thread itself, at the end of each native call.

        A signal's handler runs as soon as Python does, and ctypes would drop what it raises.
        Unlike a function, a generator can begin inside a `try`.
        """
        while True:
            try:
                if self._from_signal:
                    self._set_trap(sys._getframe().f_back)
                while True:
                    yield
                    self._set_trap(sys._getframe().f_back)
            except GeneratorExit:
                return
            except BaseException as error:
                self._from_signal = [error]

    def _set_trap(self, caller: FrameType | None) -> None:
        trap = self._trap()
        if not caller or (trap and trap.frame is caller and trap.call_offset == caller.f_lasti):
            return
        if self._from_signal or not self._is_inside(caller, _CLEANING_UP):
            self.cancel()
            self._trap = weakref.ref(_Trap(caller, self._make_error))

    def cancel(self) -> None:
        with self._lock:
            if self._sent:
                _set_async_exception(self._thread, None)
                self._sent = None
        trap = self._trap()
        if trap and threading.get_ident() == self._thread:
            trap.remove()

    def _is_due(self, frame: FrameType) -> bool:
        """Not while an earlier exception lives, for the thread is still handling that."""
        trap = self._trap()
        if self._latest() or (trap and trap.frame) or not self._arguments(frame):
            self._is_wanted = False
        return self._is_wanted

    def raise_from_outside(self, is_new: bool) -> bool:
        """For others' calls. Returns whether it should be tried again in a moment."""
        with self._lock:
            self._is_wanted |= is_new
            frame = sys._current_frames().get(self._thread)
            if frame and self._sent:
                return True
            if not frame or not self._is_due(frame):
                return False
            if self._is_inside(frame, _UNDISTURBED):
                return True
            if self._thread == threading.main_thread().ident:
                self._retries = 0
                _on_main_thread.add(self._raise_in)
            elif not _is_delicate(frame) and not _is_in_operator(frame):
                self._send(self._arguments(frame) or ())
            return True

    def _raise_in(self, frame: FrameType) -> None:
        if not self._is_due(frame):
            return
        if not _is_delicate(frame) and not self._is_inside(frame, _UNDISTURBED):
            raise self._make_error(frame)  # type: ignore[misc]
        self._retries += 1
        if self._retries < _MOST_QUICK_RETRIES:
            _on_main_thread.add(self._raise_in)

    def _send(self, arguments: tuple[Any, ...]) -> None:
        """Only a class can be sent to another thread."""

        def initialise(error: Exception) -> None:
            self._kind.__init__(error, *arguments)
            # A weak reference's callback may have begun since, and will swallow it.
            self._is_wanted = _is_delicate(sys._getframe(1))
            if not self._is_wanted:
                self._latest = weakref.ref(error)
            self._sent = None

        members = {"__init__": initialise, "__module__": self._kind.__module__}
        self._sent, self._is_wanted = type(self._kind.__name__, (self._kind,), members), False
        _set_async_exception(self._thread, id(self._sent))
