"""The entries that the maintainers run."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..backbones.loading import BackboneName
from .adding import add, add_method
from .board import Board
from .runs import reference_row
from .tracks import TRACKS, Track, find_track

_PROBES = ("random", "pcbm", "pcbm-svm", "pattern-cav", "rescaled")
_NEED_WHOLE_ROWS = ("lfcbm", "class-readback")
BASELINES = {
    "hard": (*_PROBES, *_NEED_WHOLE_ROWS, "joint", "recombined", "composed"),
    "near-exists": _PROBES,
    "ood": (*_PROBES, *_NEED_WHOLE_ROWS, "joint"),
    "ood-unlabelled": (*_PROBES, *_NEED_WHOLE_ROWS, "joint", "self-trained"),
    "systematic-labels": (*_PROBES, *_NEED_WHOLE_ROWS),
    "shortcut": (*_PROBES, *_NEED_WHOLE_ROWS, "joint"),
    "intervention": ("random", "pcbm", "hard", "independent", "sequential", "joint"),
}
"""The methods that each track gets by default. Those that are slow to train or large to store are run by name."""


def _is_control(method: str, track: Track) -> bool:
    """The two tricks are, unless the track invites one. So is a model without a head, where heads are ranked."""
    if track.ranked_by == "intervention" and method == "pcbm":
        return True
    return method in ("random", "class-readback") or (method == "rescaled" and not track.unlabelled)


def add_baselines(
    board: Board, backbone: BackboneName, tracks: Sequence[str] = (), methods: Sequence[str] = ()
) -> Iterator[Path]:
    """Enter `methods`, or else the two reference rows and the `BASELINES`, on `tracks` or on all."""
    for name in tracks or TRACKS:
        track = find_track(name)
        for reference in ("oracle", "chance") if board.secret is None and not methods else ():
            run = reference_row(reference, board.bench(track.dataset), track)
            yield add(board, name, [run], reference=reference, control=True, replace=True)
        for method in methods or BASELINES[name]:
            yield add_method(board, name, method, backbone, control=_is_control(method, track), replace=True)
