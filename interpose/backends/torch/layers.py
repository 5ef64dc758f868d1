"""Tells the engine which nn.Module each thread works for, and in which pass.

layers.c runs it in the host, after layer_names.py, and the package imports it from there. Global
hooks follow the forward pass. Autograd numbers its nodes as it makes them, so a module that returns
can claim those that it made, and hooks on them follow the backward pass. No failure of this code
may reach the program: it becomes a warning.
"""

from __future__ import annotations

import collections.abc
import contextlib
import ctypes
import functools
import itertools
import sys
import threading
import warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

    from .layer_names import Catalogue, Place
    from .when_imported import explain_failure, when_imported

    Steps = list[Callable[[], object]]

FORWARD, BACKWARD, RECOMPUTED = range(3)  # as in ledger/layers.h

*_, ENTER, MARK_RANGE, WARN, IS_ASKED = globals()["GIVEN"]
enter_layer = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_bool)(ENTER)
mark_range = ctypes.PYFUNCTYPE(None, ctypes.c_char_p)(MARK_RANGE)
warn_of_failure = ctypes.PYFUNCTYPE(None)(WARN)

CLAIMER = "flopspy"  # in a node's metadata
COMPILE_WARNING = r"Using `torch.compile\(module\)` when there are global hooks"

# Any other exception, such as TimeoutError, comes from a signal's handler and is the program's.
FAILURES = AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError

torch: Any = None
is_compiling: Callable[[], bool] = bool

# Those who want modules followed, oldest first, and those who want only recomputation marked.
followers: dict[int, Steps] = {}
checkpoint_followers: dict[object, None] = {}


class Visit:
    """A thread's stay in a module's forward pass, in a node, or in a checkpointed function."""

    __slots__ = "first_node", "frame", "has_range", "owner", "place", "stage"

    def __init__(self, owner: object, place: Place | None, stage: int, frame: Any = None) -> None:
        self.owner, self.place, self.stage, self.frame = owner, place, stage, frame
        self.first_node = sys.modules["torch"]._C._autograd._get_sequence_nr()
        self.has_range = False


class Running(threading.local):
    def __init__(self) -> None:
        self.visits: list[Visit] = []
        self.token = object()


running, catalogue = Running(), Catalogue()


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, sys.modules["torch"].Tensor):
        yield value
    elif isinstance(value, (list, tuple, collections.abc.Mapping)):
        for part in value.values() if isinstance(value, collections.abc.Mapping) else value:
            yield from tensors_in(part)
    elif hasattr(type(value), "log_prob") and not hasattr(value, "forward"):  # a distribution
        yield from tensors_in(getattr(value, "__dict__", ()))
    elif hasattr(type(value), "__dataclass_fields__"):
        yield from tensors_in([getattr(value, name, None) for name in value.__dataclass_fields__])


def shape_in(value: Any) -> str:
    tensor = next(tensors_in(value), None)
    return (
        "" if tensor is None or tensor.is_nested else "x".join(map(str, tensor.shape)) or "scalar"
    )


def safely(work: Callable[..., object], *arguments: Any) -> None:
    try:
        work(*arguments)
    except FAILURES:
        explain_failure()
        warn_of_failure()


def is_in_backward() -> bool:
    return bool(sys.modules["torch"]._C._current_graph_task_id() >= 0)


def is_on_stack(wanted: FrameType, frame: FrameType | None) -> bool:
    while frame and frame is not wanted:
        frame = frame.f_back
    return frame is wanted


def pop() -> Visit:
    visit = running.visits.pop()
    if visit.has_range:
        mark_range(None)
    return visit


def innermost(frame: FrameType) -> Visit | None:
    """Ctrl-C runs no hook as it leaves a module, nor does an error as it leaves a node."""
    while running.visits:
        visit = running.visits[-1]
        if is_on_stack(visit.frame, frame) if visit.frame else is_in_backward():
            return visit
        pop()
    return None


def begin(visit: Visit, is_call: bool = False) -> None:
    running.visits.append(visit)
    enter_layer(visit.place and visit.place.handle, visit.stage, is_call)


def end(owner: object, output: Any) -> Visit | None:
    visits = running.visits
    if not any(each.owner is owner for each in reversed(visits)):
        return None
    while (visit := pop()).owner is not owner:
        pass
    if visits:
        enter_layer(visits[-1].place and visits[-1].place.handle, visits[-1].stage, False)
    else:
        enter_layer(None, FORWARD, False)
    if visit.place and followers:
        claim_nodes(output, visit.place, visit.first_node)
    return visit


def running_layer() -> int:
    """The number of the place that this thread works for, or zero."""
    place = running.visits[-1].place if running.visits else None
    return place.number if place else 0


def claim_nodes(output: Any, place: Place, first: int) -> None:
    """Those numbered from `first` on. Inner modules have claimed theirs."""
    seen, waiting = set(), [tensor.grad_fn for tensor in tensors_in(output)]
    while waiting:
        node = waiting.pop()
        following = node.next_functions if node else ()
        number = node._sequence_nr() if following else -1
        if number < first or number in seen:
            continue
        claimer = node.metadata.get(CLAIMER)
        if claimer is None:
            node.metadata[CLAIMER] = running.token
            node.register_prehook(functools.partial(before_node, place))
            node.register_hook(functools.partial(after_node, place))
        # Each thread numbers its own nodes.
        if claimer in (None, running.token):
            seen.add(number)
            waiting += [each for each, _ in following]


def before_node(place: Place, gradients: Any) -> None:
    if not is_compiling() and followers:
        safely(begin, Visit(place, place, BACKWARD))


def after_node(place: Place, results: Any, gradients: Any) -> None:
    """For a second derivative, the results have nodes of their own."""
    if not is_compiling():
        safely(end, place, results)


def phase_of_generation(module: Any, frame: FrameType) -> bytes | None:
    """A Hugging Face model reads its prompt with an empty cache, and then decodes."""
    if not hasattr(type(module), "generate") or torch.is_grad_enabled():
        return None
    for cache in frame.f_locals.get("kwargs", {}).values():
        # That of a recurrent model may have no length.
        with contextlib.suppress(*FAILURES):
            return b"decoding" if cache.get_seq_length() else b"prefill"
    return None


def enter_module(module: Any, frame: FrameType) -> None:
    if torch._C._get_tracing_state():
        return  # torch.jit.trace would record the reading of sizes
    outer = innermost(frame)
    if hasattr(type(module), "recompile") and not module._modules and not module._parameters:
        return  # a graph that torch.compile has made of other modules
    layer = catalogue.layer_of(module, frame, torch.nn.Module)
    is_again = outer.stage != FORWARD if outer else is_in_backward()
    place = catalogue.place_of(layer, outer.place if outer else None)
    place.is_implied = False
    visit = Visit(module, place, RECOMPUTED if is_again else FORWARD, frame)
    if not outer and (phase := phase_of_generation(module, frame)):
        mark_range(phase)
        visit.has_range = True
    begin(visit, is_call=True)


def leave_module(module: Any, inputs: Any, output: Any) -> None:
    visit = end(module, output)
    if visit and visit.place and not visit.place.has_shapes:
        visit.place.has_shapes = True
        visit.place.define(f"{shape_in(inputs)} -> {shape_in(output)}".strip())


@functools.cache
def hooks_of(follower: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Each follower has hooks of its own to take away. Only those of the oldest act."""

    def before_module(module: Any, inputs: Any) -> None:
        if not is_compiling() and next(iter(followers), None) == follower:
            safely(enter_module, module, sys._getframe(1))

    def after_module(module: Any, inputs: Any, output: Any) -> None:
        if not is_compiling() and next(iter(followers), None) == follower:
            safely(leave_module, module, inputs, output)

    return before_module, after_module


def hook_entries(follower: int) -> list[tuple[dict[int, Any], object]]:
    """Registering them would give a new key each time, for which torch.compile compiles again."""
    tables, (before, after) = sys.modules["torch.nn.modules.module"], hooks_of(follower)
    return [
        (tables._global_forward_hooks_always_called, True),
        (tables._global_forward_hooks, after),
        (tables._global_forward_pre_hooks, before),
    ]


def add_hooks(follower: int, undo: Steps) -> None:
    global torch, is_compiling
    if followers.get(follower) is not undo:
        return
    torch, compiler = sys.modules["torch"], sys.modules["torch.compiler"]
    is_compiling = getattr(compiler, "is_compiling", None) or torch._utils.is_compiling
    if not any(getattr(each[1], "pattern", None) == COMPILE_WARNING for each in warnings.filters):
        warnings.filterwarnings("ignore", COMPILE_WARNING)
    for table, entry in hook_entries(follower):
        undo.append(functools.partial(table.pop, follower, None))
        table[follower] = entry


def watch_export(module: Any) -> None:
    """A strict export fails on any global hook."""
    export: Any = getattr(module, "_export_to_torch_ir", None)

    @functools.wraps(export)
    def export_without_hooks(*arguments: Any, **named: Any) -> Any:
        try:
            for follower in list(followers):
                for table, _ in hook_entries(follower):
                    table.pop(follower, None)
            return export(*arguments, **named)
        finally:
            for follower, undo in list(followers.items()):
                add_hooks(follower, undo)

    if export:
        module._export_to_torch_ir = export_without_hooks


def as_recomputation(function: Callable[..., Any]) -> Callable[..., Any]:
    """A checkpointed function runs again without the modules that were around it."""
    if is_compiling() or not checkpoint_followers:
        return function
    outer = innermost(sys._getframe())
    place = outer.place if outer else None

    def recompute(*arguments: Any, **named: Any) -> Any:
        if is_compiling() or not checkpoint_followers:
            return function(*arguments, **named)
        result = None
        safely(begin, Visit(recompute, place, RECOMPUTED, sys._getframe()))
        try:
            result = function(*arguments, **named)
        finally:
            safely(end, recompute, result)
        return result

    return recompute


def watch_checkpoints(module: Any) -> None:
    forward, make_frame = module.CheckpointFunction.forward, module._CheckpointFrame.__init__

    @functools.wraps(forward)
    def forward_and_mark(context: Any, function: Any, *arguments: Any) -> Any:
        result = forward(context, function, *arguments)
        context.run_function = as_recomputation(function)
        return result

    @functools.wraps(make_frame)
    def make_marked_frame(self: Any, function: Any, *arguments: Any, **named: Any) -> None:
        make_frame(self, as_recomputation(function), *arguments, **named)

    module.CheckpointFunction.forward = staticmethod(forward_and_mark)
    module._CheckpointFrame.__init__ = make_marked_frame


def follow_checkpoints(undo: Steps) -> None:
    """Marks recomputed work, until the steps that `undo` gets are taken."""
    follower = object()
    undo.append(functools.partial(checkpoint_followers.pop, follower, None))
    checkpoint_followers[follower] = None


def follow_modules(undo: Steps) -> Catalogue:
    """Marks all work with its layer too. The first follower names the models afresh."""
    global running, catalogue
    if not followers:
        running, catalogue = Running(), Catalogue()
    follow_checkpoints(undo)
    # PyTorch's own keys for hooks are never negative.
    follower = next(
        key for key in itertools.count(-1, -1) if followers.setdefault(key, undo) is undo
    )
    undo.append(functools.partial(followers.pop, follower, None))
    undo.append(functools.partial(enter_layer, None, FORWARD, False))
    when_imported(
        "torch.nn.modules.module",
        lambda _: when_imported("torch.compiler", lambda _: add_hooks(follower, undo)),
    )
    return catalogue


when_imported("torch.utils.checkpoint", lambda module: safely(watch_checkpoints, module))
when_imported("torch.export._trace", lambda module: safely(watch_export, module))
if IS_ASKED:
    follow_modules([])
