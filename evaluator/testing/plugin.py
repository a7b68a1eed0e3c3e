"""The pytest plugin."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .lab import Lab


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("elements", "Elements Bench")
    group.addoption("--elements-backbone", default="cnn", help="The default backbone of the `elements` fixture.")
    group.addoption("--elements-device", default="auto", help="auto, cpu, cuda or mps.")


@pytest.fixture(scope="session")
def elements(request: pytest.FixtureRequest) -> "Lab":
    """Cached scenarios, activations and fitted baselines of Elements Bench."""
    from .lab import Lab

    return Lab(request.config.getoption("--elements-backbone"), request.config.getoption("--elements-device"))
