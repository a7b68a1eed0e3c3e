"""What the command line writes arrives whole, and is never a traceback for a lack of memory."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from evaluator import evaluate


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_redirected_output_keeps_every_symbol(truth, synthetic, tmp_path, encoding):
    def run(*arguments):
        command = [sys.executable, "-m", "evaluator", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": encoding})

    evaluate(truth, synthetic, name="模型", only="h_star").save(path := tmp_path / "report.json")
    shown = run("compare", path, path).stdout.decode()
    assert "A − B" in shown and "模型" in shown
    assert "ρ.json" in run("compare", path, tmp_path / "ρ.json").stderr.decode()


@pytest.mark.parametrize(
    ("allocate", "size"),
    [
        (lambda: torch.empty(2**60, dtype=torch.uint8), "1,073,741,824.00 GiB"),
        (lambda: np.empty(2**59, np.uint8), "512. PiB"),
        (lambda: bytearray(2**60), ""),
    ],
)
def test_a_lack_of_memory_is_a_refusal_with_the_size(cli, monkeypatch, allocate, size):
    monkeypatch.setattr("evaluator.cli.app", lambda *_, **__: allocate())
    assert cli("scenarios").refused("Memory ran out", size)
