"""Follows which nn.Modules are at work, forward and backward."""

from __future__ import annotations

import functools
import threading
import weakref
from typing import Any, Callable, Iterable, Iterator, Mapping, Tuple

import torch
from torch.nn.modules import module as hooks
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode
from torch.utils._pytree import tree_map

from ._block import Finalized, Steps, in_turn

Path = Tuple[str, ...]

is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple, Mapping)):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(part)
    elif hasattr(value, "__dataclass_fields__"):
        yield from tensors_in([getattr(value, name, None) for name in value.__dataclass_fields__])


def removal_of(handle: Any) -> Steps:
    """What a hook's handle.remove() does."""
    tables = [reference() for reference in (handle.hooks_dict_ref, *handle.extra_dict_ref)]
    return [functools.partial(each.pop, handle.id, None) for each in tables if each is not None]


def _weak(method: Any) -> Callable[..., None]:
    """Does nothing once its object is gone. weakref.WeakMethod would run Python code then."""
    reference, function = weakref.ref(method.__self__), method.__func__

    def call(*arguments: Any) -> None:
        owner = reference()
        if owner is not None:
            function(owner, *arguments)

    return call


class _Running(threading.local):
    def __init__(self) -> None:
        self.modules: list[tuple[Path, int]] = []  # with autograd's count of nodes at their start
        self.claimed: set[int] = set()
        self.node: Path = ()


class ModuleFollower:
    """While it is on, it tells `switch` the names of the modules at work whenever they change.

    Its hooks stay while it is off, so that torch.compile does not compile again when it goes on.
    """

    def __init__(self, roots: Iterable[Any], switch: Callable[[Path], None]) -> None:
        self.is_on = False
        self._switch = _weak(switch)
        self._names: dict[weakref.ref[Any], str] = {}
        self._paths: dict[str, Path] = {}
        self._running = _Running()
        kinds: list[str] = []
        for root in roots:
            kinds.append(type(root).__name__)
            number = kinds.count(kinds[-1])
            self._name_of(root, f"{kinds[-1]}#{number}" if number > 1 else "")

    def attach(self) -> Finalized:
        """Its hooks are removed when the result is closed or dropped."""
        undo: Steps = [functools.partial(setattr, self, "is_on", False)]
        hooked = Finalized()
        hooked.close = in_turn(undo)
        undo += removal_of(hooks.register_module_forward_pre_hook(self._before_module))
        undo += removal_of(hooks.register_module_forward_hook(self._after_module, always_call=True))
        return hooked

    def _name_of(self, module: Any, prefix: str = "") -> str:
        if weakref.ref(module) not in self._names:
            for name, each in module.named_modules(prefix=prefix or type(module).__name__):
                self._names.setdefault(weakref.ref(each), name)
        return self._names[weakref.ref(module)]

    def _tell(self) -> None:
        running = self._running
        self._switch(running.modules[-1][0] if running.modules else running.node)

    def _before_module(self, module: Any, inputs: Any) -> None:
        if is_compiling() or not self.is_on:
            return
        name, modules = self._name_of(module), self._running.modules
        outer = modules[-1][0] if modules else ()
        path = outer if name in outer else (*outer, name)
        # Checkpointing runs a module again without those around it.
        if not modules and torch._C._current_graph_task_id() >= 0:
            path = self._paths.get(name, path)
        self._paths[name] = path
        modules.append((path, torch._C._autograd._get_sequence_nr()))
        self._tell()

    def _after_module(self, module: Any, inputs: Any, output: Any) -> None:
        if is_compiling() or not self._running.modules:
            return
        path, first_node = self._running.modules.pop()
        if self.is_on:
            self._tell()
            self._claim_nodes(output, path, first_node)

    def _claim_nodes(self, output: Any, path: Path, first: int) -> None:
        """Autograd's nodes are numbered as they are made. Inner modules have claimed theirs."""
        seen = set()
        waiting = [tensor.grad_fn for tensor in tensors_in(output)]
        while waiting:
            node = waiting.pop()
            number = node._sequence_nr() if node and node.next_functions else -1
            if number < first or number in seen:
                continue
            seen.add(number)
            waiting += [following for following, _ in node.next_functions]
            if number not in self._running.claimed:
                node.register_prehook(lambda _: self._enter_node(path))
                node.register_hook(lambda *_: self._enter_node(()))
        self._running.claimed |= seen

    def _enter_node(self, path: Path) -> None:
        self._running.node = path
        if self.is_on:
            self._tell()


def _shape_of(value: Any) -> Any:
    return value.shape if isinstance(value, torch.Tensor) else value


def _packet_of(operator: Any) -> Any:
    overload = getattr(operator, "_opoverload", operator)
    if isinstance(overload, torch._ops.OpOverload):
        return overload.overloadpacket
    if not isinstance(overload, torch._ops.OpOverloadPacket):
        raise TypeError(f"custom_mapping takes operators like torch.ops.aten.mm, not {operator!r}.")
    return overload


class CustomPricer(TorchDispatchMode):  # type: ignore[misc]
    """Prices operators by the user's formulas, which take what FlopCounterMode's take.

    `replace` is called before such an operator with None, and after it with its FLOPs.
    """

    def __init__(self, formulas: dict[Any, Any], replace: Callable[[Any, Any], None]) -> None:
        super().__init__()
        self._formulas = {_packet_of(operator): formula for operator, formula in formulas.items()}
        self._replace = _weak(replace)

    def stop(self) -> None:
        """An interrupt may have come before it was entered."""
        if _get_current_dispatch_mode() is self:
            self.__exit__(None, None, None)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        packet = func.overloadpacket
        formula = self._formulas.get(packet)
        if not formula:
            return func(*args, **kwargs)
        self._replace(packet, None)
        result = func(*args, **kwargs)
        if getattr(formula, "_get_raw", False):
            flops = formula(*args, **kwargs, out_val=result)
        else:
            shapes, keywords, out_shape = tree_map(_shape_of, (args, kwargs, result))
            flops = formula(*shapes, **keywords, out_shape=out_shape)
        self._replace(packet, flops)
        return result
