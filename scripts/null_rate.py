"""How often the assertions pass a false claim, on real fits: one method on two draws of one kind of label error."""

import os
import tempfile
from collections.abc import Callable

from measuring import options, show

from evaluator.testing import Lab, assert_greater, assert_less


def passes(assertion: Callable[..., object], *arguments: object) -> bool:
    try:
        assertion(*arguments)
    except AssertionError:
        return False
    return True


def null(scale: float) -> None:
    trials, passed = int(100 * scale), {"h_star": 0, "sim": 0}
    labels = {name: [{"kind": "flip", "rate": 0.4}] for name in ("one", "other")}
    for trial in range(trials):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ELEMENTS_CACHE"] = folder
            lab = Lab("synthetic")
            scenario = {"extends": "tiny", "seed": trial, "domains": None, "labels": labels}
            one, other = (lab.run("pcbm", scenario, labels=name) for name in labels)
        for key in passed:
            passed[key] += passes(assert_greater, one, other, key) + passes(assert_less, one, other, key)
    for key, count in passed.items():
        show(f"false claims about {key} that pass", count / (2 * trials), "0.05", f"{count} of {2 * trials}")


if __name__ == "__main__":
    options(__doc__, {"null": null})
