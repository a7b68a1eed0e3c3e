import os
import shutil
import time

import pytest
import torch
from safetensors.torch import save_file
from scenarios import small

from elements_gen import generate
from evaluator import Bench, fit
from evaluator.runtime import cache_space
from evaluator.runtime.cache import cached
from evaluator.testing import Lab

MEGABYTE = 250_000
pytestmark = pytest.mark.usefixtures("empty_cache")


def computed(name, floats=MEGABYTE):
    """Whether asking for this entry worked it out, rather than read it."""
    calls = []
    values = cached("activations", [name], lambda: calls.append(1) or {"a": torch.full((floats,), float(name))})["a"]
    assert torch.equal(values, torch.full((floats,), float(name)))
    return bool(calls)


def entry_paths():
    return [entry.path for entry in sorted(cache_space.cache_entries(), key=lambda entry: entry.last_used)]


def flip_one_bit(path, _):
    content = bytearray(path.read_bytes())
    content[-1000] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "one bit": flip_one_bit,
    "cut short": lambda path, _: path.write_bytes(path.read_bytes()[:-4]),
    "another type": lambda path, _: path.write_bytes(path.read_bytes().replace(b"F32", b"I32")),
    "another entry's file": lambda path, other: shutil.copyfile(other, path),
    "no checksum": lambda path, _: save_file({"a": torch.zeros(MEGABYTE)}, path),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_entry_that_is_not_as_it_was_stored_is_worked_out_again(damage):
    computed(1)
    (path,) = entry_paths()
    computed(2)
    DAMAGE[damage](path, next(other for other in entry_paths() if other != path))
    assert computed(1)
    assert not computed(1)


def test_the_entry_unused_for_longest_makes_room(monkeypatch):
    monkeypatch.setenv("ELEMENTS_CACHE_GB", "0.0035")
    for name in (1, 2, 3, 1, 4):
        computed(name)
        time.sleep(0.02)
    assert sum(path.stat().st_size for path in entry_paths()) <= 3.5e6
    assert [computed(name) for name in (1, 3, 4, 2)] == [False, False, False, True]


def test_a_result_larger_than_the_limit_evicts_nothing(monkeypatch):
    monkeypatch.setenv("ELEMENTS_CACHE_GB", "0.002")
    computed(1)
    assert computed(2, 3 * MEGABYTE)
    assert not computed(1)


def test_a_dataset_is_evicted_only_once_no_run_may_be_reading_it(monkeypatch):
    data = Lab("synthetic").data(small())
    monkeypatch.setenv("ELEMENTS_CACHE_GB", "0.00101")
    computed(1)
    assert entry_paths() == [data.path]
    os.utime(data.path / ".elements" / "dataset", (0, 0))
    computed(1)
    assert not data.path.exists()
    assert not computed(1)


def test_the_command_shows_and_clears_our_entries_and_no_other_file(empty_cache, cli, monkeypatch):
    computed(1)
    Lab("synthetic").data(small())
    theirs = [empty_cache / "activations" / "mine.safetensors", empty_cache / "datasets" / "notes.txt"]
    for path in theirs:
        path.write_text("not ours")
    assert "activations 1 entries 1.0 MB" in " ".join(cli("cache").out.split())
    assert "Freed 1.0 MB" in cli("cache", "clear", "activations").out
    assert len(entry_paths()) == 1
    assert cli("cache", "clear").status == 0
    assert entry_paths() == []
    assert all(path.exists() for path in theirs)
    assert cli("cache", "clear", "fit").refused("Did you mean fits?")
    monkeypatch.setenv("ELEMENTS_CACHE_GB", "lots")
    assert cli("cache").refused("ELEMENTS_CACHE_GB")


def test_cnn_needs_no_cache_that_it_can_write_to(empty_cache, tmp_path):
    empty_cache.write_text("a file, so that not even root can make the folder")
    bench = Bench(generate(small({"splits": {"train": 8}}), tmp_path / "data"), "cnn")
    assert (fit("pcbm", bench).save(tmp_path / "pcbm") / "backbone.safetensors").is_file()
