"""Names the modules that layers.py meets, and finds the place of each in the ledger's tree."""

from __future__ import annotations

import ctypes
import itertools
import weakref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

# The functions of layers.c. Each keeps the GIL, which can take milliseconds to get back.
Handle = ctypes.c_uint32 * globals()["GIVEN"][0]  # a place's entry in each run, innermost last
define_layer = ctypes.PYFUNCTYPE(
    ctypes.c_uint32, *[ctypes.c_void_p] * 2, *[ctypes.c_char_p] * 3, ctypes.c_uint64
)(globals()["GIVEN"][1])


def encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def parameters_of(module: Any) -> int:
    """Those of a lazy module have no size before its first call."""
    sized = (each for each in module.parameters() if "Uninitialized" not in type(each).__name__)
    return sum(each.numel() for each in sized)


class Layer:
    """A module, with those that hold it, outermost first."""

    def __init__(self, module: Any, name: str, holders: tuple[Layer, ...]) -> None:
        self.module, self.name, self.holders = weakref.ref(module), name, holders
        self.key = name, type(module).__name__, parameters_of(module)


class Place:
    """A layer, under those that called it."""

    def __init__(self, parent: Place | None, layer: Layer) -> None:
        self.parent, self.layer = parent, layer
        self.inside: dict[object, Place] = {}
        self.is_implied = True  # it only holds what has run, as a ModuleList does
        self.has_shapes = False
        self.handle = Handle()
        self.number = self.define(None)

    def define(self, shapes: str | None) -> int:
        name, kind, parameters = self.layer.key
        texts = encoded(name), encoded(kind), shapes and encoded(shapes)
        return int(
            define_layer(self.handle, self.parent and self.parent.handle, *texts, parameters)
        )

    def outwards(self) -> Iterator[Place]:
        place: Place | None = self
        while place:
            yield place
            place = place.parent


class Model:
    """An outermost module. Its members' names get a prefix if another model has one of them."""

    def __init__(self, root: Any, title: str, prefix: str, likeness: object) -> None:
        self.root, self.title, self.prefix = weakref.ref(root), title, prefix
        self.likeness = likeness


def holds(outer: Any, module: Any) -> bool:
    return any(each is module for each in outer.modules())


def callers_that_are_modules(frame: FrameType | None, kind: type) -> Iterator[Any]:
    """Such as the model whose generate() or training_step() calls one of its parts."""
    while frame:
        if frame.f_code.co_argcount and frame.f_code.co_varnames[0] == "self":
            caller = frame.f_locals.get("self")
            if issubclass(type(caller), kind):
                yield caller
        frame = frame.f_back


class Catalogue:
    def __init__(self) -> None:
        self.places: dict[int, Place] = {}  # by their number in the ledger
        self._outermost: dict[object, Place] = {}
        self._layers: dict[int, Layer] = {}  # by their module's address
        self._models: list[Model] = []
        self._names: set[str] = set()

    def _known(self, module: Any) -> Layer | None:
        layer = self._layers.get(id(module))
        return layer if layer and layer.module() is module else None

    def _model_of(self, root: Any) -> Model:
        members = [name for name, each in root.named_modules() if name and not self._known(each)]
        kind = type(root).__name__
        likeness = kind, members, parameters_of(root)
        for model in self._models:
            # One that has gone leaves its names to its like: a loss may be made anew in each step.
            if model.root() is root or (model.root() is None and model.likeness == likeness):
                model.root = weakref.ref(root)
                return model
        titles = itertools.chain([kind], (f"{kind}#{n}" for n in itertools.count(2)))
        title = next(each for each in titles if each not in self._names)
        prefix = "" if self._names.isdisjoint(members) else f"{title}."
        self._models.append(Model(root, title, prefix, likeness))
        return self._models[-1]

    def _add_members(self, root: Any) -> None:
        model, found = self._model_of(root), dict[str, Layer]()
        for name, module in root.named_modules():
            holder = found.get(name.rpartition(".")[0]) if name else None
            found[name] = self._layers[id(module)] = self._known(module) or Layer(
                module,
                model.prefix + name if name else model.title,
                (*holder.holders, holder) if holder else (),
            )
            self._names.add(found[name].name)

    def layer_of(self, module: Any, frame: FrameType, kind: type) -> Layer:
        if not self._known(module):
            root = module
            # The search is too slow for a loss or an activation that is made for one call.
            if next(module.parameters(), None) is not None:
                for caller in callers_that_are_modules(frame, kind):
                    root = caller if holds(caller, module) else root
            self._add_members(root)
        return self._layers[id(module)]

    def _inside(self, parent: Place | None, layer: Layer) -> Place:
        known = parent.inside if parent else self._outermost
        place = known.get(layer.key) or known.setdefault(layer.key, Place(parent, layer))
        place.layer, self.places[place.number] = layer, place
        return place

    def place_of(self, layer: Layer, caller: Place | None) -> Place:
        """Holders that do not run themselves, such as a ModuleList, are put in between."""
        for place in caller.outwards() if caller else ():
            if place.layer is layer:
                return place
        between = () if caller else layer.holders
        if caller and caller.layer in layer.holders:
            between = layer.holders[layer.holders.index(caller.layer) + 1 :]
        for holder in between:
            caller = self._inside(caller, holder)
        return self._inside(caller, layer)
