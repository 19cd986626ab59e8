"""The one world that `troupe launch` serves, which NumPy's calls and PyTorch's share."""

import os
import weakref
from collections.abc import Callable

from ._ranks import Ranks

LOOPBACK = "127.0.0.1"

_joined: "weakref.ref[Ranks] | None" = None


def place() -> dict[str, int] | None:
    """The `rank` and `world_size` that the launch gives. A torchrun inside it gives its own."""
    rank, size = os.environ.get("TROUPE_RANK", ""), os.environ.get("TROUPE_WORLD_SIZE", "")
    if (not rank.isdecimal() or not size.isdecimal() or "TORCHELASTIC_RUN_ID" in os.environ
            or os.environ.get("DMLC_TRACKER_URI") != LOOPBACK):
        return None
    return {"rank": int(rank), "world_size": int(size)}


def joined() -> Ranks | None:
    return _joined() if _joined else None


def world(join: Callable[[], Ranks]) -> Ranks:
    """The Tracker would refuse a second join of this rank."""
    global _joined
    ranks = joined() or join()
    _joined = weakref.ref(ranks)
    return ranks
