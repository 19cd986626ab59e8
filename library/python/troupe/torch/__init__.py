"""Importing this registers the `torch.distributed` back end `troupe`."""

from typing import Any

from torch import distributed

from . import _launch
from ._group import TroupeGroup
from ._rendezvous import join_through

__all__ = ["TroupeGroup"]


def _make_group(place: Any, options: Any) -> TroupeGroup:
    """Subgroups share the default group's links, so that errors give global ranks."""
    default = distributed.group.WORLD
    if isinstance(default, TroupeGroup):
        ranks = default.ranks.group(place.global_ranks_in_group, place.group_id)
    else:
        launched = (_launch.whole_launch(place.group_rank, place.group_size, place.timeout)
                    if default is None else None)
        ranks = launched or join_through(place.store, place.group_rank, place.group_size,
                                         place.timeout)
    return TroupeGroup(place.store, ranks, place.timeout)


distributed.Backend.register_backend("troupe", _make_group, extended_api=True, devices=["cpu"])
_launch.stand_in_for_torchrun()
