"""Loading code makes objects by the hundred thousand that never die. Collecting among them took a third of a start."""

import atexit
import gc

_USUAL_THRESHOLD = gc.get_threshold()[0]
# Not off, since compiling the kernels leaves garbage.
_LOADING_THRESHOLD = 200_000


def begin_loading() -> None:
    """Collect rarely, and not at exit."""
    gc.set_threshold(_LOADING_THRESHOLD)
    atexit.register(gc.freeze)


def end_loading() -> None:
    """After `begin_loading`: collect as usual again, but never among what was loaded.

    That also spares requests the pause of a full collection, and keeps a forked worker from copying the shared pages.
    """
    if gc.get_threshold()[0] == _LOADING_THRESHOLD:
        gc.freeze()
        gc.set_threshold(_USUAL_THRESHOLD)
