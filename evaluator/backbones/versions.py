"""Which definition of a backbone's activations a stored projection was fitted on.

Version 2 differs from version 1 for a few backbones only. Only their specs name it.
"""

from elements_gen import ElementsError

from .libraries import Published
from .network import Network
from .spec import BackboneSpec


def activations_version(published: Published, network: Network) -> int:
    """2 if the model, or the way that its output is pooled, is not that of version 1."""
    layout, axes = network.tap.layout, network.tap.axis_count
    if axes <= 2:
        pooled_alike = True
    elif axes == 3:  # version 1 averaged a layer's second axis, and took the first token of a model's output
        pooled_alike = layout == "channels_last" and network.layer is not None
    else:
        declares_last = str(getattr(network.module, "output_fmt", "")).endswith("NHWC") and network.layer is not None
        pooled_alike = layout == ("channels_last" if declares_last else "channels_first")
    return published.activations_version if pooled_alike else 2


def check_version(spec: BackboneSpec, version: int) -> None:
    """Refuse a spec that was saved with other activations than those of `version`.

    One that leaves anything open was written by a user, and means the published model.
    """
    steps = spec.preprocessing
    was_saved = spec.sha256 and steps.size and steps.mean and steps.std
    if was_saved and (spec.activations_version or 1) < version:
        raise ElementsError(
            f"{spec.label} was saved by a release whose activations for it were not the published model's, so a "
            "projection fitted then means nothing now. Fit it again, naming the backbone without its `sha256`. "
            f"If it was fitted elsewhere, on the published model, add `activations_version: {version}` to its backbone."
        )
