"""Learning that a solver may stop, without making the host wait for a GPU."""

from collections import deque

import torch
from torch import Tensor


class StopSignal:
    """Reads a solver's flag of being finished in each round.

    On CUDA the flag is copied in the background, and seen a few rounds late. So it suits only a solver whose result
    stays the same once it has finished.
    """

    def __init__(self) -> None:
        self._under_way: deque[tuple[Tensor, torch.cuda.Event]] = deque()

    def has_come(self, is_finished: Tensor) -> bool:
        """Whether this round's flag, or an earlier one that has arrived since, is true."""
        if not is_finished.is_cuda:
            return bool(is_finished)
        copy, copied = is_finished.to("cpu", non_blocking=True), torch.cuda.Event()
        copied.record(torch.cuda.current_stream(is_finished.device))
        self._under_way.append((copy, copied))
        while self._under_way and self._under_way[0][1].query():
            flag, _ = self._under_way.popleft()
            if flag:
                return True
        return False
