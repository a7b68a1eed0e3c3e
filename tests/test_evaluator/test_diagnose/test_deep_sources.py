"""The diagnostics read images of more than 8 bits as `ingest` does."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from elements_gen import ElementsError
from evaluator.diagnose.sources import Reader


@pytest.fixture
def folder_of(tmp_path):
    def write(name, levels):
        (tmp_path / name).mkdir()
        for level in levels:
            Image.fromarray(np.full((16, 16), 16 * level, np.uint16)).save(tmp_path / name / f"{level:03}.png")
        return str(tmp_path / name)

    return write


def reader(pixel_range=None):
    made = Reader("any", 16, torch.device("cpu"), pixel_range)
    normalise = SimpleNamespace(size=16, interpolation="bicubic")
    made.network = SimpleNamespace(normalise=normalise, encode=lambda pixels, *_: [int(one.mean()) for one in pixels])
    return made


def test_a_darker_source_keeps_the_range_of_the_first(folder_of):
    one = reader()
    assert one.read(folder_of("aux", [0, 100, 255])).activations == [0, 100, 255]
    assert one.read(folder_of("task", [10, 60])).activations == [10, 60]


def test_a_source_beyond_that_range_is_refused_unless_a_range_is_stated(folder_of):
    dark, bright = folder_of("aux", [0, 60]), folder_of("task", [100, 255])
    with pytest.raises(ElementsError, match="--pixel-range"):
        list(map(reader().read, (dark, bright)))
    assert [source.activations for source in map(reader("0,4080").read, (dark, bright))] == [[0, 60], [100, 255]]
