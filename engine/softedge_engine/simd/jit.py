"""The one way to compile a kernel, and the cache that makes that happen once per machine.

Numba's own cache lives beside the source and misses changes to callees in other files. Ours lives in
`NUMBA_CACHE_DIR` or the user's cache folder, keyed by the text of a module and all the engine it imports. Code that
`softedge_engine.precompile` has put inside the package comes first.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

from softedge_engine.simd.dispatchers import Kernel, Routine
from softedge_engine.simd.fingerprint import digest, fingerprint
from softedge_engine.simd.processors import common_kind

Function = TypeVar("Function", bound=Callable[..., Any])

# Not `fastmath=True`, which also assumes that NaN and infinity never occur.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS = {"nopython": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
PRECOMPILED = _PACKAGE / "precompiled" / "kernels"
KERNELS: list[Any] = []
"""Those of the modules that are loaded."""


def cache_folder() -> Path:
    return Path(numba.config.CACHE_DIR or user_cache_path("softedge")) / "kernels"


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function, source)
        self._cache_path = str(cache_folder() / fingerprint(Path(inspect.getfile(function)), _PACKAGE))

    def get_source_stamp(self) -> None:
        """The folder's name already stands for the source."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "_Locator":
        return cls(function, source)


class _Store(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """An unusable folder or a damaged file costs a compile, and nothing more."""

    _impl_class = _Store

    def _index_key(self, signature: object, codegen: Any) -> object:
        return self._select(Path(self._cache_path), signature, codegen, codegen.magic_tuple())

    def _select(self, folder: Path, signature: object, codegen: Any, processor: tuple[str, ...]) -> object:
        """Each signature and processor gets its own index, so that processes compiling at once cannot mix them up."""
        name = f"{self._impl.filename_base}-{digest(repr((signature, processor, numba.__version__)))}"
        self._cache_file = caching.IndexDataCacheFile(str(folder), name, None)
        return signature, processor, super()._index_key(signature, codegen)[-1]

    def load_overload(self, signature: object, context: object) -> object:
        try:
            # Numba's own would first import its whole compiler, which a start with every kernel cached never needs.
            rtsys.initialize(context)
            return self._load_precompiled(signature, context) or self._load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything. With an empty index, the kernel is saved anew.
            with suppress(OSError):
                self._cache_file.flush()
            return None

    def _load_precompiled(self, signature: object, context: Any) -> object:
        system, _, features = context.codegen().magic_tuple()
        if not PRECOMPILED.is_dir() or (kind := common_kind(features)) is None:
            return None
        key = self._select(PRECOMPILED / Path(self._cache_path).name, signature, context.codegen(), (system, *kind))
        return (data := self._cache_file.load(key)) and self._impl.rebuild(context, data)

    def save_overload(self, signature: object, result: object) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


def kernel(function: Function) -> Function:
    """Compile a serial function that Python calls, and that runs without the interpreter lock."""
    dispatcher = Kernel(function, targetoptions=_OPTIONS | {"nogil": True})
    dispatcher._cache = _Cache(function)
    KERNELS.append(dispatcher)
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call. It allocates nothing, so its calls count no references."""
    return cast(Function, Routine(function, _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}))


def inlined(function: Function) -> Function:
    """A small `routine` that becomes part of its caller."""
    dispatcher: Any = routine(function)
    dispatcher.targetoptions["forceinline"] = True
    return cast(Function, dispatcher)
