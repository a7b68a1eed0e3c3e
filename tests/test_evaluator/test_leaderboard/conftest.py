import shutil
from dataclasses import replace

import pytest
from small_benchmark import HOSTILE, shrink_builtins
from tiny_models import cache_as, save_timm

from evaluator import oracle
from evaluator.leaderboard.adding import add, add_baselines, add_method
from evaluator.leaderboard.benchmarks import VERSION_1
from evaluator.leaderboard.board import Board


@pytest.fixture(scope="module")
def filled(tmp_path_factory, tiny_model):
    """A small board, really run: the baselines of `hard`, two more entries there, and one with a single seed."""
    folder = tmp_path_factory.mktemp("board")
    with pytest.MonkeyPatch.context() as patch:
        shrink_builtins(patch, folder)
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder / "models"))
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        cache_as(folder / "models", "timm/resnet18.a1_in1k", tiny_model("timm"))
        cache_as(folder / "models", "timm/resnet50.a1_in1k", save_timm(folder / "other", seed=1))
        methods = ("random", "pcbm", "pcbm-svm", "rescaled", "lfcbm", "class-readback")
        tracks = (replace(VERSION_1.tracks[0], baselines=methods), *VERSION_1.tracks[1:])
        board = Board(folder / "leaderboard", benchmarks=[replace(VERSION_1, tracks=tracks)])
        list(add_baselines(board, "resnet18.a1_in1k", ["hard"]))
        add_method(board, "hard", "pcbm", "resnet50.a1_in1k", name=HOSTILE)
        add_method(board, "ood", "pcbm", "resnet18.a1_in1k", seeds=1)
        table = oracle(board.bench(board.track("hard").task(0))).changed(backbone=None, trained_on="task")
        copies = [
            replace(table, scorer=replace(table.scorer, values=table.scorer.values * (0.9 - n / 10))) for n in range(3)
        ]
        add(board, "hard", [one.changed(seed=n) for n, one in enumerate(copies)], name="cheat")
        yield board.root


@pytest.fixture
def board(filled, tmp_path):
    return Board(shutil.copytree(filled, tmp_path / "leaderboard"))
