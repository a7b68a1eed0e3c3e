"""Whether a model gives each image the same outputs, whatever else is in its batch."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from elements_gen import ElementsError

from ..backbones.pipeline import run_batches
from ..runtime.torch_settings import seeded

TRIED_IMAGES = 12
_SMALLEST_BATCH, _LARGEST_BATCH, _LARGEST_RESIZED = 2, 4, 256
_SHARE_OF_RANGE, _SHARE_OF_SIZE = 0.06, 1e-3
"""A change counts if it passes the sum of these shares of an output's range over the images, and of its size.

Dynamic int8 quantisation rounds by the whole batch, and moves outputs by up to 5% of their range.
"""
_TIMES_WHEN_RESIZED = 3
_TIMES_THE_NOISE = 3


def require_independent_images(
    forward: Callable[[Tensor], dict[str, Tensor]], inputs: Tensor, usual_batch: int, source: str
) -> None:
    """Run each of the `inputs` among the others, and then among copies of itself.

    It keeps its place in a batch of the same size, so the same kernels round it in the same way, and a tie at a top-k
    falls the same way. A batch of another size may round otherwise, so there most outputs must change, and by more.
    """
    size = min(max(usual_batch, _SMALLEST_BATCH), _LARGEST_BATCH, len(inputs))
    if size < _SMALLEST_BATCH:
        return
    rows = torch.arange(len(inputs) // size * size)

    def outputs(batches: Tensor, seed: int = 0) -> dict[str, Tensor]:
        def with_the_same_draws(batch: Tensor) -> dict[str, Tensor]:
            with seeded(seed, batch.device):
                return forward(batch)

        given = run_batches(with_the_same_draws, (inputs[batch] for batch in batches), batches.numel(), None)
        return {name: values.reshape(len(values), -1).cpu() for name, values in given.items()}

    @cache
    def once_more(seed: int) -> dict[str, Tensor]:
        return outputs(rows.view(-1, size), seed)

    among_others, among_copies = outputs(rows.view(-1, size)), outputs(rows[:, None].expand(-1, size))
    resized_rows = torch.arange(max(size + 1, min(usual_batch, _LARGEST_RESIZED))) % len(rows)
    resized = outputs(resized_rows[None])
    for name, given in among_others.items():
        values, allowed = given.double(), _allowed_change(given)
        changes = (among_copies[name][rows * size + rows % size] - values).abs()
        resized_changes = (resized[name] - values[resized_rows]).abs()
        if _depends(changes, resized_changes, allowed, allowed):
            # A model may draw random numbers: some that no seed fixes, and others in a batch of another size.
            unseeded, seeded_too = (_TIMES_THE_NOISE * (once_more(seed)[name] - values).abs().max() for seed in (0, 1))
            if _depends(changes, resized_changes, allowed + unseeded, allowed + seeded_too):
                raise ElementsError(
                    f"{source} gives an image different {name} beside other images, by up to "
                    f"{float(changes.max().maximum(resized_changes.max())):.2g}, so its figures would depend on the "
                    "batch size. Each image must stand alone: put the model in evaluation mode before you trace or "
                    "export it, normalise with fixed statistics (BatchNorm needs `track_running_stats=True`), and take "
                    "a top-k or a softmax within each image and not over the batch."
                )


def _allowed_change(outputs: Tensor) -> Tensor:
    """For each column of `outputs` (n, columns). One that hardly varies gets the allowance of a usual column."""
    rounding = 4 * torch.finfo(outputs.dtype).eps if outputs.is_floating_point() else 0
    lowest, highest = outputs.double().aminmax(dim=0)
    allowed = _SHARE_OF_RANGE * (highest - lowest) + max(rounding, _SHARE_OF_SIZE) * highest.maximum(-lowest)
    return allowed.maximum(allowed.quantile(0.75))


def _depends(changes: Tensor, resized_changes: Tensor, allowed: Tensor, when_resized: Tensor) -> bool:
    """One image may change, as when a kernel that is not deterministic breaks a tie."""
    changed_images = (changes > allowed).any(dim=1).sum()
    return bool(changed_images > 1 or (resized_changes > _TIMES_WHEN_RESIZED * when_resized).float().mean() > 0.5)
