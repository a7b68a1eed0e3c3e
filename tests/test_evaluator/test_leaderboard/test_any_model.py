"""Entries that are networks, have heads of their own, or keep their files on the Hub."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from elements_gen import ElementsError
from evaluator import enter, fit_seeds, oracle
from evaluator.leaderboard import checking, site
from evaluator.leaderboard.adding import add, add_method
from evaluator.leaderboard.entries import read_entry, require_seeds

BACKBONE = "resnet18.a1_in1k"


def passes(board, folder):
    [outcome] = checking.check(board, [folder])
    assert outcome.passed, outcome.words
    return read_entry(folder, board)


def small_module(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.AvgPool2d(64), nn.Flatten(), nn.Linear(12, 10))


def test_trained_modules_become_a_verified_entry_in_one_call(board, tmp_path):
    folder = enter([small_module(0), small_module(1)], "hard", name="mine", root=board.root, scale="logit", layer="1")
    entry = passes(board, folder)
    assert entry.tier == "scores verified, training declared"
    assert None not in (entry.mean("h"), entry.mean("sim"), entry.mean("sensitivity"))
    assert [report.provenance["seed"] for report in entry.reports] == [0, 1]
    assert site.prepare(entry, folder, board)[0].backbone == "its own"


def test_one_module_is_no_set_of_seeds(board):
    with pytest.raises(ElementsError, match="a list of models"):
        enter(small_module(0), "hard", name="mine", root=board.root, scale="logit")
    with pytest.raises(ElementsError, match="copies of each other"):
        enter([small_module(0)] * 2, "hard", name="mine", root=board.root, scale="logit")


def test_the_intervention_track_ranks_by_the_entrys_own_head(board):
    entry = passes(board, add_method(board, "intervention", "independent", BACKBONE))
    assert entry.ranked
    assert entry.by_image().mean() == pytest.approx(entry.mean("intervention"))
    assert entry.mean("ceiling") == pytest.approx(2 / 3)
    assert entry.mean("excess") is not None
    with pytest.raises(ElementsError, match="hands over no head"):
        add_method(board, "intervention", "pcbm", BACKBONE)


def test_classes_are_withheld_beside_faulty_labels(board):
    with pytest.raises(ElementsError, match="needs classes, which are not allowed"):
        add_method(board, "systematic-labels", "joint", BACKBONE)
    bench = board.bench(board.track("ood").task(0)).with_backbone(BACKBONE)
    with pytest.raises(ElementsError, match="was trained with classes"):
        add(board, "systematic-labels", fit_seeds("pcbm", bench, 1, labels="systematic15", head=True))


def test_each_seed_may_have_fine_tuned_its_backbone(board):
    reports = read_entry(board.root / "hard" / "pcbm-resnet18", board).reports
    for seed, report in enumerate(reports):
        report.provenance["backbone"] |= {"weights": "a local file", "sha256": str(seed)}
    require_seeds(reports, "tuned", board.track("hard"))
    reports[1].provenance["backbone"]["name"] = "resnet50.a1_in1k"
    with pytest.raises(ElementsError, match="differ in their backbone"):
        require_seeds(reports, "tuned", board.track("hard"))


def test_add_uploads_large_files_and_replaces_nothing_on_the_hub(board, hub, monkeypatch):
    bench = board.bench(board.track("hard").task(0))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    table = oracle(bench).changed(trained_on="task")
    first = add(board, "hard", [table], name="large", hub="lab/files")
    halved = replace(table, scorer=replace(table.scorer, values=table.scorer.values * 0.75))
    second = add(board, "hard", [halved], name="larger", hub="lab/files")
    assert sorted(path.name for path in first.rglob("*") if path.is_file()) == ["entry.json", "submission.yaml"]
    assert passes(board, first).hub_folder != passes(board, second).hub_folder
    assert not hub.repos["datasets", "lab/files"].private
    hub.repos["datasets", "lab/files"].private = True
    with pytest.raises(ElementsError, match="is private"):
        add(board, "hard", [table], name="hidden", hub="lab/files")


class Centring(nn.Module):
    def forward(self, images):
        scores = images.mean(dim=(2, 3)).repeat(1, 4)[:, :10]
        return scores - scores.mean(dim=0)


@pytest.mark.slow
def test_a_model_that_reads_the_rest_of_its_batch_is_refused(board):
    with pytest.raises(ElementsError, match="beside other images"):
        enter([Centring()], "hard", name="centring", root=board.root, scale="logit")


def test_a_wrong_number_of_columns_is_not_blamed_on_the_export(board):
    with pytest.raises(ElementsError, match=r"^The model gives scores of shape"):
        enter([small_module(0)], "intervention", name="mine", root=board.root, scale="logit")
