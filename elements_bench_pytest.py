"""The pytest plugin.

pytest imports it into every suite on the machine. So it stands outside `evaluator`, a name that other projects use for
their own code, and it imports nothing of ours until the fixture is asked for.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from evaluator.testing import Lab


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("elements", "Elements Bench")
    group.addoption("--elements-backbone", default="cnn", help="The default backbone of the `elements` fixture.")
    group.addoption("--elements-device", default="auto", help="auto, cpu, cuda or mps.")
    group.addoption("--elements-precision", default="fp32", help="Of the backbone: fp32, bf16 or fp16.")
    group.addoption("--elements-scheduler", help="A Dask scheduler's address, for the fixture's fits.")


def _foreign_evaluator() -> Path | None:
    """The file or folder that `import evaluator` gives, unless it is Elements Bench's."""
    found = find_spec("evaluator")
    if found is None:
        return None
    place = Path(next(iter(found.submodule_search_locations or ()), str(found.origin)))
    return None if (place / "testing" / "lab.py").is_file() else place


@pytest.fixture(scope="session")
def elements(request: pytest.FixtureRequest) -> "Lab":
    """Cached scenarios, activations and fitted baselines of Elements Bench."""
    if foreign := _foreign_evaluator():
        pytest.fail(
            f"The `elements` fixture needs the package `evaluator` of Elements Bench, but {foreign} has taken that "
            "name. Rename it, or run these tests from a folder of their own.",
            pytrace=False,
        )
    from evaluator.testing import Lab

    options = ("backbone", "device", "precision", "scheduler")
    return Lab(*(request.config.getoption(f"--elements-{option}") for option in options))
