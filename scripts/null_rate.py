"""How often the assertions pass a false claim, on real fits: one method on two draws of one kind of label error."""

import os
import tempfile
from collections.abc import Callable

from measuring import options, show

from evaluator.backbones.spec import DEFAULT_BACKBONE
from evaluator.testing import Lab, assert_greater, assert_less


def passes(assertion: Callable[..., object], *arguments: object) -> bool:
    try:
        assertion(*arguments)
    except AssertionError:
        return False
    return True


def null(scale: float) -> None:
    trials, passed = int(100 * scale), {"h_star": 0, "sim": 0}
    labels = {name: [{"kind": "flip", "rate": 0.4}] for name in ("first", "second")}
    for trial in range(trials):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ELEMENTS_CACHE"] = folder
            lab = Lab("synthetic")
            scenario = {"extends": "tiny", "seed": trial, "domains": None, "labels": labels}
            first, second = (lab.run("pcbm", scenario, labels=name) for name in labels)
        for key in passed:
            passed[key] += passes(assert_greater, first, second, key) + passes(assert_less, first, second, key)
    for key, count in passed.items():
        show(f"false claims about {key} that pass", count / (2 * trials), "0.05", f"{count} of {2 * trials}")


def diagnostics(scale: float) -> None:
    """Two auxiliary domains with the same settings, and two draws of one rule of label errors, on a real backbone."""
    trials = max(1, int(50 * scale))
    shift = {"size": [0.2, 0.3], "hue_drift": 8, "splits": {"train": 360, "test": 180}}
    rule = [{"kind": "flip", "concepts": ["red"], "rate": 0.3, "when": {"shape": "square"}}]
    setting = {"image_size": 64, "task": {"splits": {"train": 360, "test": 180}}}
    setting |= {"domains": {"first": shift, "second": shift}, "labels": {"first_set": rule, "second_set": rule}}
    passed = dict.fromkeys(["d_discriminator", "d_committee", "bound", "error_rate", "rho", "rho_within"], 0)
    for trial in range(trials):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ELEMENTS_CACHE"] = folder
            lab, scenario = Lab(DEFAULT_BACKBONE), setting | {"name": "null", "seed": trial}
            shifted = [lab.run("pcbm", scenario, seeds=1, trained_on=name) for name in setting["domains"]]
            labelled = [lab.run("pcbm", scenario, seeds=1, labels=name) for name in setting["labels"]]
        for key in passed:
            sides = shifted if key.startswith(("d_", "bound")) else labelled
            passed[key] += passes(assert_greater, *sides, key) + passes(assert_less, *sides, key)
    for key, count in passed.items():
        show(f"false claims about {key} that pass", count / (2 * trials), "0.05", f"{count} of {2 * trials}")


if __name__ == "__main__":
    options(__doc__, {"null": null, "diagnostics": diagnostics})
