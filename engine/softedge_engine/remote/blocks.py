"""The caller's side: which worker has which block, and how to make a block again when its worker is lost."""

import itertools
import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakValueDictionary

from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats
from softedge_engine.data import checks
from softedge_engine.parallel.blocks import Arrays, Block, Blocks, Each, arguments_for
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.progress import report
from softedge_engine.remote.files import Spool, Stored, let_go, reporting_write_errors
from softedge_engine.remote.serialize import checked, narrowed, packed
from softedge_engine.remote.share import gathered
from softedge_engine.remote.workers import Host, Workers, roomy, surviving

Result = TypeVar("Result")
Places = Mapping[Host, Sequence[int]]
"""The positions of some blocks, by their host."""

_MOST_HISTORY_BYTES = 1 << 28
"""Of the calls that made the memos, which are repeated on blocks that were lost."""
_WHOLE_BYTES_PER_VALUE, _WHOLE_BYTES_PER_ROW = 32, 320
"""Work that does not split keeps a few copies of the rows in float64, and a tree or an index of them."""


class _Family:
    """What a matrix and the blocks derived from it have in common. Each position is on the same host in all."""

    def __init__(self, rows: Floats, workers: Workers) -> None:
        self.rows, self.workers = rows, workers
        self.layers: WeakValueDictionary[int, DaskBlocks] = WeakValueDictionary()
        self.numbers = itertools.count()
        self.places: dict[Host, list[int]] = {}
        self.lock = threading.Lock()

    def place(self, positions: range) -> Places:
        """Survivors keep their blocks. The others are dealt out in turn, so that uneven work spreads evenly."""
        if not self.places or not all(host.alive for host in self.places):
            places = {host: self.places.get(host, []) for host in self.workers.hosts(self.places, self.rows.shape)}
            for at in sorted(set(positions).difference(*places.values())):
                min(places.values(), key=len).append(at)
            self.places = places
        return {host: own for host, own in self.places.items() if own}

    def call(self, method: str, arguments: Mapping[Host, tuple[Any, ...]]) -> dict[Host, Any]:
        return self.workers.call(method, arguments, set(self.layers))


class _Recipe(NamedTuple):
    parent: "DaskBlocks"
    task: Callable[..., Block]
    arguments: Sequence[Any]


class DaskBlocks(Blocks):
    """Blocks that stay on the workers until this object is dropped."""

    def __init__(self, family: _Family, recipe: _Recipe | None = None) -> None:
        count, features = family.rows.shape
        super().__init__(count, features, family.rows.dtype)
        self._family, self._recipe = family, recipe
        self._layer, self._positions = next(family.numbers), range(len(self.edges) - 1)
        self._history: list[bytes] = []
        self._history_bytes = 0
        family.layers[self._layer] = self

    @classmethod
    def of(cls, rows: ArrayLike, workers: Workers) -> "DaskBlocks":
        """Workers that see the file of a read-only memory map read it themselves. Otherwise the rows are sent."""
        return cls(_Family(checks.matrix(rows, "data"), workers))

    def __reduce__(self) -> tuple[Any, ...]:
        return gathered, (self._layer,)

    def map(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        def step(places: Places) -> list[Result]:
            self._build(places)
            results, memos = zip(*self._mapped(places, (task, *arguments)), strict=True)
            if any(memos) and self._history_bytes < _MOST_HISTORY_BYTES:
                self._history.append(packed((task, *arguments)))
                self._history_bytes += len(self._history[-1])
            return list(results)

        return self._surviving(step)

    def _map_then(self, then: Callable[[int, Any], Result], task: Callable[..., Any], arguments: Any) -> list[Result]:
        waiting = dict(enumerate(self.map(_with_narrow_arrays, task, *arguments)))
        return parallel_map(lambda at: then(at, waiting.pop(at)), self._positions)

    def derive(self, task: Callable[..., Block], *arguments: Any) -> "DaskBlocks":
        kept = [_out_of_memory(value, self._family.workers.folder) for value in arguments]
        derived = DaskBlocks(self._family, _Recipe(self, task, kept))
        self._surviving(derived._build)
        return derived

    def whole(self, work: Callable[[], Result]) -> Result:
        def step(_: Places) -> Result:
            memory = self.count * (self.features * _WHOLE_BYTES_PER_VALUE + _WHOLE_BYTES_PER_ROW)
            host = roomy(self._family.places, memory, "k-means and the fuzzy algorithms split the rows.")
            self._build({host: self._positions})
            return cast(Result, self._family.call("whole", {host: (work,)})[host])

        return self._surviving(step)

    def _surviving(self, step: Callable[[Places], Result]) -> Result:
        with self._family.lock:
            return surviving(lambda: step(self._family.place(self._positions)))

    def _build(self, places: Places) -> None:
        """See to it that the hosts have these blocks."""
        lacking = {host: [at for at in own if at not in host.layers[self._layer]] for host, own in places.items()}
        if not (lacking := {host: own for host, own in lacking.items() if own}):
            return
        if self._recipe:
            parent, task, arguments = self._recipe
            parent._build(lacking)
            self.dtype = self._each(lacking, "derive", (self._layer, parent._layer, task), arguments)[0]
        else:
            self._load(lacking)
        # An empty memo would do, but sums that are kept up step by step round differently from fresh ones.
        for call in self._history:
            self._mapped(lacking, pickle.loads(call))
        for host, own in lacking.items():
            host.layers[self._layer].update(own)

    def _load(self, places: Places) -> None:
        rows, call = self._family.rows, self._family.call
        if stored := Stored.of(rows):
            opened = call("open", {host: (self._layer, stored, own) for host, own in places.items()})
            places = {host: own for host, own in places.items() if not opened[host]}
        for turn in itertools.zip_longest(*places.values()):
            report()
            due = {host: at for host, at in zip(places, turn, strict=True) if at is not None}
            call("store", {host: (self._layer, at, rows[slice(*self.edges[at : at + 2])]) for host, at in due.items()})
            let_go(rows)

    def _mapped(self, places: Places, call: Sequence[Any]) -> list[tuple[Any, bool]]:
        return self._each(places, "map", (self._layer, _with_memo_in_use), call)

    def _each(self, places: Places, method: str, common: tuple[Any, ...], arguments: Sequence[Any]) -> list[Any]:
        """The results in block order. Of several errors, the first block's is raised."""
        work = {host: (*common, {at: arguments_for(at, arguments) for at in own}) for host, own in places.items()}
        results: dict[int, Any] = {}
        for host, answers in self._family.call(method, work).items():
            results.update(zip(places[host], answers, strict=True))
        return [checked(results[at]) for at in sorted(results)]


def _with_memo_in_use(block: Block, task: Callable[..., Result], *arguments: Any) -> tuple[Result, bool]:
    return task(block, *arguments), bool(block.memo)


def _with_narrow_arrays(
    block: Block, task: Callable[..., tuple[Arrays, Result]], *arguments: Any
) -> tuple[Arrays, Result]:
    arrays, rest = task(block, *arguments)
    return {name: narrowed(array) for name, array in arrays.items()}, rest


def _out_of_memory(argument: Any, folder: Path | None) -> Any:
    """A recipe is kept in case a worker is lost. Rows among its arguments wait on the disk, in one file."""
    if not (isinstance(argument, Each) and getattr(argument.values[0], "ndim", 0) == 2):
        return argument
    parts = argument.values
    starts = [0, *itertools.accumulate(map(len, parts))]
    with reporting_write_errors("Rows for the Dask workers cannot be written to a temporary file"):
        spool = Spool((starts[-1], parts[0].shape[1]), parts[0].dtype, folder)
        return Each(list(map(spool.put, starts, parts)))
