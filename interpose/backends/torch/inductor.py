"""Prices the products that Inductor does not leave to a library. inductor.c runs it in the host.

A graph is priced as it is compiled, and charged each time that it is about to run. The price is
plain data on the compiled object, so it is cached with that, and a cache still loads without
flopspy. No failure of this code may reach the program: it becomes a warning.
"""

from __future__ import annotations

import collections
import ctypes
import functools
import math
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from .when_imported import attempt, when_imported

    Product = tuple[str, Any, tuple[Any, ...]]  # its routine, an input, and its sizes

OLDEST_TORCH = (2, 8)
# Part of the caches' keys. It changes whenever prices would.
PRICE = "_flopspy_price_1"


class News:
    WATCHING, DEPENDS_ON_DATA, UNPRICED, COMPILED_WITHOUT = range(4)


# Each keeps the GIL, which can take milliseconds to get back.
tell = ctypes.PYFUNCTYPE(None, ctypes.c_int)(globals()["GIVEN"][1])
charge = ctypes.PYFUNCTYPE(None, *[ctypes.c_char_p] * 2, *[ctypes.c_int64] * 8)(
    globals()["GIVEN"][0]
)

# An operator's routine, and the place of the factor whose last size is summed over.
PRODUCTS = {
    "mm": ("mm", 0),
    "bmm": ("bmm", 0),
    "addmm": ("addmm", 1),
    "baddbmm": ("baddbmm", 1),
    "_int_mm": ("int_mm", 0),
    "_scaled_mm": ("scaled_mm", 0),
    "_scaled_mm_v2": ("scaled_mm", 0),
    "_grouped_mm": ("grouped_mm", 0),
    "_scaled_grouped_mm": ("grouped_mm", 0),
    "_mkl_linear": ("linear", 0),
    "_linear_pointwise": ("linear", 0),
    "qlinear_pointwise": ("linear", 0),
    "_weight_int8pack_mm": ("linear", 0),
    "_weight_int4pack_mm_for_cpu": ("linear", 0),
    "int4mm_packed_weight_cpu": ("linear", 0),
}
# Those that may have become a multiplication and a sum before the graph is lowered.
DECOMPOSED = {name: name for name in ("mm", "bmm", "addmm", "baddbmm", "mv", "dot", "addr")}
DECOMPOSED.update(addmv="mv", vdot="dot")
# These are a multiplication from the start, so only the function in the user's source tells them.
CONTRACTIONS = {"outer": "outer", "ger": "outer"}
CONTRACTIONS.update(dict.fromkeys(("linalg_vecdot", "tensordot", "inner"), "dot"))

# Kernels are named after the operators that they came from.
KERNEL_OF_A_PRODUCT = r"_fused\w*_(b?mm|addmm|mv|addmv|dot|flex_attention)_|_tem_|micro_gemm"


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", function)).split(".")[0]


def value_of(node: Any) -> Any:
    return getattr(node, "meta", {}).get("val")


def sizes_of(tensor: Any) -> list[Any]:
    """At least two."""
    return [1, 1, *tensor.shape]


def multiplication_in(node: Any, is_backward: bool) -> Product | None:
    factors = [value_of(argument) for argument in node.args]
    if not all(hasattr(factor, "shape") for factor in factors):
        return None  # a scaling by alpha or beta
    result = value_of(node)
    routine = DECOMPOSED.get(name_of(node.meta.get("original_aten")))
    sources = node.meta.get("source_fn_stack")
    if not routine and sources and not is_backward and all(factor.dim() for factor in factors):
        routine = CONTRACTIONS.get(name_of(sources[-1][1]))
    if not routine:
        return None
    *batch, rows, columns = sizes_of(result)
    if routine == "dot":
        return routine, result, (1, 1, 1, result.numel())
    if routine in ("addr", "outer"):
        return routine, result, (math.prod(batch), rows, columns, 1)
    # Which size is summed over no longer shows, so it reads as a product with a vector.
    return routine, result, (math.prod(batch), rows, 1, columns)


def product_in(node: Any) -> Product | None:
    name, result = name_of(node.target), value_of(node)
    if name in PRODUCTS:
        routine, place = PRODUCTS[name]
        factor = value_of(node.args[place])
        if routine == "grouped_mm" and factor.dim() == 2:
            return routine, factor, (1, *result.shape[-2:], factor.shape[-1])
        *batch, rows, columns = sizes_of(result)
        if routine == "linear":
            batch, rows = [], math.prod(batch) * rows
        return routine, factor, (math.prod(batch), rows, columns, factor.shape[-1])
    if name == "convolution" and not node.args[6]:  # unless it is transposed
        weights = value_of(node.args[1])
        positions = result.shape[0] * math.prod(result.shape[2:])
        return "mm", weights, (1, positions, weights.shape[0], math.prod(weights.shape[1:]))
    if name in ("flex_attention", "flex_attention_backward"):
        query, key, value = map(value_of, node.args[:3])
        sizes = (*query.shape[:3], key.shape[2], query.shape[3], value.shape[3])
        return name.removeprefix("flex_"), query, sizes
    return None


def products_in(lowering: Any, is_backward: bool, news: set[int]) -> Iterator[Product]:
    """Library calls are counted as they are made, so they are left out."""
    from torch._inductor import ir

    nodes = [node for node in lowering.module.graph.nodes if node.op == "call_function"]
    called = set()
    for operation in lowering.operations:
        if isinstance(operation, ir.UserDefinedTritonKernel):
            news.add(News.UNPRICED)
        if not isinstance(operation, ir.ExternKernel):
            continue
        called.add(operation.fx_node)
        # A call that won against templates was made after its node had been lowered.
        if str(operation.python_kernel_name).startswith("extern_kernels."):
            called.update(operation.origins)
        for member in vars(operation).values():
            for part in member if isinstance(member, (list, tuple)) else [member]:
                if not isinstance(part, ir.Subgraph):
                    continue
                inner = list(products_in(part.graph, is_backward, news))
                if isinstance(operation, ir.InvokeSubgraph):
                    yield from inner
                elif inner:
                    news.add(News.DEPENDS_ON_DATA)
    priced = set()
    for node in nodes:
        if name_of(node.target) == "mul":
            product = multiplication_in(node, is_backward)
        else:
            product = None if node in called else product_in(node)
        if product:
            priced.add(node)
            yield product
    for operation in lowering.operations:
        if isinstance(operation, ir.TemplateBuffer) and priced.isdisjoint(operation.origins):
            news.add(News.UNPRICED)


def symbols_in(graph: Any) -> dict[Any, Any]:
    """For each size that may change, its place in `a`, the list of the graph's inputs."""
    import sympy

    places = {}
    for index, node in enumerate(graph.find_nodes(op="placeholder")):
        value = value_of(node)
        sizes = {f"a[{index}].shape[{i}]": s for i, s in enumerate(getattr(value, "shape", ()))}
        for place, size in (sizes or {f"a[{index}]": value}).items():
            if hasattr(size, "node") and size.node.expr.is_Symbol:
                places[size.node.expr] = sympy.Symbol(place, integer=True)
    return places


def price(lowering: Any) -> tuple[str, tuple[int, ...]]:
    """An expression in `a` for the arguments of each charge(), and what it lacks."""
    import sympy
    from torch.utils._sympy.printers import PythonPrinter

    news: set[int] = set()
    places = symbols_in(lowering.module.graph)
    charges: collections.Counter[tuple[str, str]] = collections.Counter()
    for routine, factor, sizes in products_in(lowering, lowering.is_backward, news):
        terms = [sympy.sympify(size.node.expr if hasattr(size, "node") else size) for size in sizes]
        if not all(term.free_symbols <= places.keys() for term in terms):
            news.add(News.DEPENDS_ON_DATA)
        elif factor.device.type not in ("cpu", "cuda"):
            news.add(News.UNPRICED)
        else:
            texts = [PythonPrinter().doprint(term.xreplace(places)) for term in terms]
            kind = routine.encode(), str(factor.dtype).split(".")[1].encode(), int(factor.is_cuda)
            charges[repr(kind)[1:-1], ", ".join([*texts, "0", "0"][:6])] += 1
    rows = "".join(f"({kind}, {times}, {sizes}), " for (kind, sizes), times in charges.items())
    return f"({rows})", tuple(sorted(news))


@functools.lru_cache(maxsize=None)
def as_function(expression: str) -> Callable[[Any], Any]:
    import torch

    source = compile(f"lambda a: {expression}", "<flopspy>", "eval")
    function: Callable[[Any], Any] = eval(source, {"math": math, "torch": torch})
    return function


def charges_for(compiled: Any, inputs: Any) -> tuple[Any, tuple[int, ...]]:
    if not hasattr(compiled, PRICE):
        has_product = re.search(KERNEL_OF_A_PRODUCT, compiled.source_code)
        setattr(compiled, PRICE, ("()", (News.COMPILED_WITHOUT,) if has_product else ()))
    expression, news = getattr(compiled, PRICE)
    rows = as_function(expression)(inputs)
    if "a[" in expression:
        rows = [(*row[:4], *map(int, row[4:])) for row in rows]
    return rows, news


def watch_graphs(module: Any) -> None:
    graph = module.CompiledFxGraph
    make, run = graph.__init__, graph.__call__
    nothing: tuple[Any, tuple[int, ...]] = (), (News.UNPRICED,)
    if hasattr(run, PRICE):
        return

    @functools.wraps(make)
    def make_and_price(self: Any, *arguments: Any, **named: Any) -> None:
        make(self, *arguments, **named)
        no_price: tuple[str, tuple[int, ...]] = "()", (News.UNPRICED,)
        setattr(self, PRICE, attempt(lambda: price(named.get("graph") or arguments[1]), no_price))

    # Before the graph runs, for the budget, and because it empties the list of its inputs.
    @functools.wraps(run)
    def charge_and_run(self: Any, inputs: Any) -> Any:
        rows, news = attempt(lambda: charges_for(self, inputs), nothing)
        for row in rows:
            charge(*row)
        for each in news:
            tell(each)
        return run(self, inputs)

    setattr(charge_and_run, PRICE, True)
    graph.__init__, graph.__call__ = make_and_price, charge_and_run
    tell(News.WATCHING)


def watch_keys(module: Any) -> None:
    """A graph that was cached without flopspy has no price, so it must not be found."""
    details = module.FxGraphHashDetails
    make = details.__init__

    @functools.wraps(make)
    def make_and_mark(self: Any, *arguments: Any, **named: Any) -> None:
        make(self, *arguments, **named)
        setattr(self, PRICE, True)

    details.__init__ = make_and_mark


WATCHERS = {"torch._inductor.output_code": watch_graphs, "torch._inductor.codecache": watch_keys}


def watch(module: Any) -> None:
    version = tuple(map(int, re.findall(r"\d+", sys.modules["torch"].__version__)[:2]))
    if version >= OLDEST_TORCH and module.__name__ in WATCHERS:
        WATCHERS[module.__name__](module)


for watched in WATCHERS:
    when_imported(watched, watch)
