"""What inductor.py and layers.py share. host_python.c runs it before each of them."""

from __future__ import annotations

import importlib.util
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Result = TypeVar("Result")


def attempt(work: Callable[[], Result], otherwise: Result) -> Result:
    """A failure of this code happens again. One that does not came from a signal's handler."""
    try:
        return work()
    except Exception:
        try:
            work()
        except Exception:
            explain_failure()
            return otherwise
        raise


def explain_failure() -> None:
    if globals()["IS_DEBUGGING"]:
        import traceback

        print(f"flopspy: its own Python failed:\n{traceback.format_exc()}", file=sys.stderr)


class WatchingFinder:
    """Has the usual finders find the modules that are waited for, and tells when each is loaded."""

    def __init__(self) -> None:
        self.watchers: dict[str, list[Callable[[Any], None]]] = {}
        self.finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.watchers or name in self.finding:
            return None
        self.finding.add(name)
        try:
            return attempt(lambda: self.watched_spec(name), None)
        finally:
            self.finding.discard(name)

    def watched_spec(self, name: str) -> Any:
        spec: Any = importlib.util.find_spec(name)
        load = spec.loader.exec_module

        def tell(module: Any) -> None:
            for watch in self.watchers[name]:
                watch(module)

        def load_and_tell(module: Any) -> None:
            load(module)
            attempt(lambda: tell(module), None)

        spec.loader.exec_module = load_and_tell
        return spec


finder = WatchingFinder()


def when_imported(name: str, watch: Callable[[Any], None]) -> None:
    """Calls `watch` with that module, now if it is there."""
    if name in sys.modules:
        return watch(sys.modules[name])
    if not finder.watchers:
        sys.meta_path.insert(0, finder)
    finder.watchers.setdefault(name, []).append(watch)
