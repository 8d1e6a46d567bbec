"""OpenKE's own loader, from a built checkout."""

import contextlib
import ctypes
import os
import sys


@contextlib.contextmanager
def silenced():
    """OpenKE's C code prints to the descriptor, past sys.stdout."""
    sys.stdout.flush()
    kept = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)
            os.dup2(kept, 1)
            os.close(kept)


def openke_loader(checkout, folder, **options):
    """Its library holds one graph, so this ends the use of any loader made before."""
    if str(checkout) not in sys.path:
        sys.path.append(str(checkout))
    from openke.data import TrainDataLoader

    with silenced():
        return TrainDataLoader(in_path=f"{folder}/", **options)


def with_threads(loader, threads):
    loader.lib.setWorkThreads(threads)
    loader.lib.randReset()
    return loader
