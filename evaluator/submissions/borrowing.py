"""A user's modules are put in evaluation mode, and come back as they went in."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.parameter import is_lazy


class BorrowedModules(ExitStack):
    """Modules that stay in evaluation mode until this closes."""

    def __init__(self) -> None:
        super().__init__()
        self.modules: list[nn.Module] = []
        """In the order in which they were found."""
        self._parts: set[int] = set()

    def borrow(self, module: nn.Module) -> None:
        if id(module) not in self._parts:
            self.modules.append(module)
            self._parts.update(map(id, module.modules()))
            self.enter_context(_in_evaluation_mode(module))

    @contextmanager
    def borrowing_whatever_runs(self) -> Iterator[None]:
        """Borrow each module that this thread calls, just before it runs."""
        thread = threading.get_ident()

        def borrow_first(module: nn.Module, _inputs: Any) -> None:
            if threading.get_ident() == thread:
                self.borrow(module)

        with register_module_forward_pre_hook(borrow_first), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*global hooks")  # torch.compile's remark on this very hook
            yield


@contextmanager
def _in_evaluation_mode(module: nn.Module) -> Iterator[None]:
    modes = [(part, _is_training(part)) for part in module.modules()]
    buffers = [
        (part, name, buffer, buffer.clone())
        for part in module.modules()
        for name, buffer in part.named_buffers(recurse=False)
        if not is_lazy(buffer)
    ]
    # A module that overrides `train` may change its weights there, as a low-rank adapter does when it merges.
    switching = [part for part, training in modes if training and type(part).train is not nn.Module.train]
    weights = {weight: None for part in switching for weight in part.parameters() if not is_lazy(weight)}
    saved_weights = [(weight, weight.detach().to("cpu", copy=True)) for weight in weights]
    try:
        if any(training for _, training in modes):
            _set_mode(module, False)
        yield
    finally:
        for part, training in modes:  # parents come first, and switch their children along
            if _is_training(part) != training:
                _set_mode(part, training)
        for part, name, buffer, saved in buffers:
            _restore_buffer(part, name, buffer, saved)
        for weight, saved in saved_weights:
            _undo_rounding(weight, saved)


def _is_training(module: nn.Module) -> bool:
    return getattr(module, "training", False)  # frozen TorchScript has no mode


def _set_mode(module: nn.Module, training: bool) -> None:
    try:
        module.train(training)
    except (NotImplementedError, TypeError, AttributeError):  # an exported graph, or a `train` that is a training loop
        module.training = training
        for child in module.children():
            _set_mode(child, training)


def _restore_buffer(module: nn.Module, name: str, buffer: Tensor, saved: Tensor) -> None:
    if getattr(module, name) is not buffer:
        setattr(module, name, buffer)
    if buffer.layout == torch.strided and not torch.equal(buffer, saved):
        buffer.data = saved if buffer.shape != saved.shape else buffer.data.copy_(saved)


def _undo_rounding(weight: Tensor, saved: Tensor) -> None:
    """Adding a term and taking it off again moves the last bits. A larger change is the module's own doing."""
    if not weight.is_floating_point() or weight.shape != saved.shape or not weight.numel():
        return
    change = (weight.detach().cpu() - saved).abs().max()
    if 0 < change <= 16 * torch.finfo(weight.dtype).eps * saved.abs().max():
        weight.data.copy_(saved)
