import csv
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from elements_gen import ElementsError
from elements_gen.common.files import checksum
from evaluator import fit, metric, read_submission, remove_metric
from evaluator.leaderboard.adding import add
from evaluator.leaderboard.benchmarks import DIGESTS
from evaluator.leaderboard.board import Board
from evaluator.leaderboard.checking import check
from evaluator.leaderboard.entries import read_entry, seal_of
from evaluator.leaderboard.ranking import ranks
from evaluator.leaderboard.site import build, prepare
from evaluator.reports import registry

PCBM = "hard/pcbm-resnet18"


def forge(folder, change):
    """Edit an entry as a determined cheat would: with its checksums and its seal made to fit."""
    data = json.loads((folder / "entry.json").read_text())
    change(data)
    data["files"] = {name: checksum(folder / name) for name in data["files"]}
    (folder / "entry.json").write_text(json.dumps(data | {"seal": seal_of(data)}))


def outcome(board, name):
    [(_, passed, words)] = check(board, [board.root / name])
    return passed or words


def test_every_entry_recomputes_and_has_the_tier_of_its_form(board, cli):
    result = cli("leaderboard", "check", "--root", board.root)
    assert result.status == 0 and result.out.count("figures recomputed") == len(board.folders()) == 11
    assert "hard/cheat: figures recomputed (self-reported)" in result.out
    means = [read_entry(board.root / "hard" / name, board).mean("h_star") for name in ("oracle", "chance")]
    assert means == pytest.approx([1, 1 / 36])


def test_an_edited_figure_or_file_fails_by_name(board, cli):
    path = board.root / PCBM / "entry.json"
    path.write_text(path.read_text().replace('"value":1.0', '"value":0.9999', 1))
    (board.root / "hard/cheat/run-0/submission.yaml").write_text("name: other")
    (board.root / "hard/chance/payload.py").write_text("")
    result = cli("leaderboard", "check", "--no-recompute", "--root", board.root)
    assert result.refused(f"hard/chance, hard/cheat, {PCBM}") and result.out.count("FAIL") == 3


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        (PCBM, lambda data: data["reports"][1]["metrics"]["sim"].update(value=0.123), "sim.value is given as 0.123"),
        (PCBM, lambda data: data["reports"][0]["metrics"]["h_star"].update(value=0.99), "not the mean"),
        (
            PCBM,
            lambda data: [run["provenance"]["backbone"].update(name="resnet50.a1_in1k") for run in data["reports"]],
            "provenance.backbone.name",
        ),
        (PCBM, lambda data: data["reports"].append(data["reports"][0]), "copies of each other"),
        (PCBM, lambda data: data.update(tier="method rerun"), "does not record"),
        (PCBM, lambda data: data["reports"][0]["detail"]["worst_images"][0].update(true="buy now"), "most wrong"),
        (PCBM, lambda data: data["reports"][0]["provenance"].pop("versions"), "versions"),
        (PCBM, lambda data: data["reports"][1]["provenance"]["run"]["options"].update(penalty=3), "their options"),
        (
            PCBM,
            lambda data: [report["provenance"]["run"]["options"].update(penalty=3) for report in data["reports"]],
            "provenance.run.options.penalty",
        ),
        (PCBM, lambda data: data.update(reference="oracle"), "reference row"),
        (
            "hard/cheat",
            lambda data: data.update(tier="scores verified, training declared"),
            "its files earn 'self-reported'",
        ),
    ],
)
def test_a_forgery_with_a_fitting_seal_fails(board, name, change, words):
    forge(board.root / name, change)
    assert words in outcome(board, name)


def test_swapped_weights_fail_and_an_entry_cannot_move_to_another_track(board):
    path = board.root / PCBM / "run-2" / "projection.safetensors"
    save_file({name: torch.roll(values, 1, 0) for name, values in load_file(path).items()}, path)
    forge(board.root / PCBM, lambda _: None)
    assert "comes out as" in outcome(board, PCBM)
    shutil.copytree(board.root / "hard/cheat", board.root / "ood/cheat")
    assert "made for the track hard" in outcome(board, "ood/cheat")


def test_add_refuses_what_breaks_a_tracks_rules(board):
    bench = board.bench(board.track("ood").task(0)).with_backbone("resnet18.a1_in1k")
    run, other = (fit("pcbm", bench, trained_on="ood", seed=seed) for seed in (0, 1))
    for track, runs, words in (
        ("near-exists", [run], "needs trained_on: near_exists"),
        ("ood", [run, run], "copies of each other"),
        ("ood", [run, run.changed(seed=1)], "copies of each other"),
        ("ood", [run.changed(trained_on="none"), other], "differ in their training"),
        ("ood", [run, other.changed(run=other.about.run | {"seed": 0})], "seed` of its own"),
        ("ood", [run, fit("pcbm", bench, trained_on="ood", seed=1, options={"penalty": 3})], "differ in their options"),
        ("ood", [fit("pcbm", bench, seed=0).changed(trained_on="ood")], "declares trained_on: task"),
        ("hard", [fit("pcbm", bench, seed=0)], "other data than the track's"),
        ("hard", [fit("pcbm", bench, seed=0, search={"penalty": [1, 2]})], "chose its options on validation"),
        ("ood", [fit("rescaled", bench, trained_on="ood", unlabelled=True)], "saw unlabelled"),
        ("ood", [run.changed(backbone="synthetic")], "reads the true concepts"),
    ):
        with pytest.raises(ElementsError, match=words):
            add(board, track, runs, name="mine")
    with pytest.raises(ElementsError, match="exists"):
        add(board, "ood", [run])
    with pytest.raises(ElementsError, match="url"):
        add(board, "ood", [run], name="linked", url="javascript:alert(1)")
    assert not read_entry(board.root / "ood/pcbm-resnet18", board).ranked


def test_large_files_may_live_at_a_pinned_hub_commit(board, filled, hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(filled.parent / "models"))
    runs = [read_submission(board.root / PCBM / f"run-{n}") for n in range(3)]
    commit = hub.put_folder("lab/files", board.root / PCBM, "datasets")
    folder = add(board, "hard", runs, name="remote", hub=f"lab/files@{commit}")
    hub.put("lab/files", {"README.md": b"moved on"})
    assert not list(folder.rglob("*.safetensors")) and outcome(board, f"hard/{folder.name}") is True
    with pytest.raises(ElementsError, match="not the file that was scored"):
        add(board, "hard", runs[::-1], name="other", hub=f"lab/files@{commit}")


def test_a_rerun_uses_secret_data_and_only_the_seeds_hash_is_kept(board, cli, tmp_path):
    secret, root = tmp_path / "seed.txt", ["--root", board.root]
    assert cli("leaderboard", "secret", secret, *root).status == 0
    assert cli("leaderboard", "secret", tmp_path / "again.txt", *root).refused("already")
    assert cli("leaderboard", "rerun", "pcbm", "--track", "hard", "--secret-seed", secret, *root).status == 0
    name, seed = "hard/pcbm-rerun-resnet18", secret.read_text().strip()
    entry = read_entry(board.root / name, Board(board.root))
    assert entry.tier == "method rerun" and entry.reports[0].provenance["dataset_digest"] != DIGESTS["hard"]
    kept = b"".join(path.read_bytes() for path in board.root.rglob("*") if path.is_file())
    assert len(seed) == 32 and seed.encode() not in kept and str(int(seed, 16)).encode() not in kept
    assert "need the secret seed" in cli("leaderboard", "check", board.root / name, *root).out
    assert "figures recomputed" in cli("leaderboard", "check", board.root / name, "--secret-seed", secret, *root).out
    secret.write_text("00" * 16)
    assert cli("leaderboard", "check", "--secret-seed", secret, *root).refused("does not hold the seed")


def test_published_datasets_are_fetched_and_otherwise_redrawn_and_checked(board, hub, cli, monkeypatch):
    assert cli("leaderboard", "publish", "lab", "--root", board.root).status == 0
    assert (
        "snapshots" in Board(board.root).dataset(board.track("hard").task(0)).path.parts
        and "v1" in hub.repos["datasets", "lab/elements-bench-standard"].tags
    )
    hub.repos.clear()
    assert Board(board.root).dataset(board.track("ood").task(0)).digest == DIGESTS["standard"]
    monkeypatch.setitem(DIGESTS, "hard", "0" * 64)
    with pytest.raises(ElementsError, match="not the frozen"):
        Board(board.root).dataset(board.track("hard").task(0))


def test_commands_that_run_at_once_share_the_frozen_dataset(board):
    with ThreadPoolExecutor(4) as pool:
        digests = set(pool.map(lambda _: Board(board.root).dataset(board.track("ood").task(0)).digest, range(4)))
    assert digests == {DIGESTS["standard"]}


def test_fit_on_a_track_then_add(board, cli, tmp_path):
    assert cli("fit", "rescaled", "--track", "ood", "--out", tmp_path / "runs").refused("not allowed")
    assert cli("fit", "rescaled", "--track", "ood-unlabelled", "--out", tmp_path / "runs").status == 0
    assert (
        "scores verified"
        in cli("leaderboard", "add", tmp_path / "runs", "--track", "ood-unlabelled", "--root", board.root).out
    )
    assert read_entry(board.root / "ood-unlabelled/rescaled-resnet18", board).ranked


def test_a_search_on_a_track_keeps_to_its_train_split(board, cli, tmp_path):
    assert cli("fit", "pcbm", "--track", "hard", "--search", "penalty=0.01,1", "--out", tmp_path / "runs").status == 0
    assert read_submission(tmp_path / "runs/seed-2").about.run["search"]["chosen_on"] == "a fifth of train"
    folder = add(board, "hard", [read_submission(run) for run in sorted(tmp_path.glob("runs/seed-*"))], name="tuned")
    assert outcome(board, f"hard/{folder.name}") is True
    assert "best of 0.01 / 1" in prepare(read_entry(folder, board), folder, board)[1]


def test_an_entrys_page_shows_its_options_and_a_command_that_gives_its_figures_again(board, cli, monkeypatch):
    page = prepare(read_entry(board.root / PCBM, board), board.root / PCBM, board)[1]
    assert "<dd>penalty 0.01</dd>" in page
    [command] = re.findall(r"<pre[^>]*>elements (.*)</pre>", page)
    monkeypatch.chdir(board.root.parent)
    result = cli(*command.split())
    assert result.status == 0 and result.out.count("figures agree") == 3


def test_an_entry_whose_weights_are_not_its_records_does_not_reproduce(board, cli):
    runs = [read_submission(board.root / "hard/pcbm-svm-resnet18" / f"run-{n}") for n in range(3)]
    records = [read_submission(board.root / PCBM / f"run-{n}").about.run for n in range(3)]
    folder = add(board, "hard", [run.changed(run=record) for run, record in zip(runs, records, strict=True)], name="x")
    result = cli("reproduce", folder)
    assert result.status == 1 and result.out.count("FAIL") == 3


def test_a_module_that_cannot_be_exported_enters_by_its_scores_on_the_tracks_test(board, cli, tmp_path):
    (tmp_path / "method.py").write_text(
        "import torch\n"
        "class Model(torch.nn.Linear):\n"
        "    def forward(self, activations):\n"
        "        return torch.from_numpy(super().forward(activations).detach().numpy().round(3))\n"
        "def fit(activations, labels):\n"
        "    return Model(activations.shape[1], labels.shape[1])\n"
    )
    fitted = cli("fit", f"{tmp_path}/method.py:fit", "--track", "shortcut", "--seeds", 1, "--out", tmp_path / "runs")
    assert "saved as a table" in fitted.err
    assert (
        "self-reported" in cli("leaderboard", "add", tmp_path / "runs", "--track", "shortcut", "--root", board.root).out
    )


def test_entries_that_cannot_be_separated_share_a_rank_and_a_noisy_one_cannot_merge_ranks():
    rng = np.random.default_rng(0)

    def entry(*levels):
        return (rng.random((3, 2000)) < np.array(levels)[:, None]).astype(float)

    steady = [entry(0.7, 0.7, 0.7), entry(0.9, 0.9, 0.9), entry(0.89, 0.9, 0.9), entry(0.5, 0.5, 0.5)]
    assert ranks(steady) == [3, 1, 1, 4] and ranks([]) == []
    assert ranks([*steady, entry(0.2, 0.6, 1)]) == [3, 1, 1, 5, 3]


def site_row(board, folder):
    assert build(board, folder) == {}
    rows = csv.DictReader((folder / "leaderboard.csv").read_text().splitlines())
    return next(row for row in rows if (row["track"], row["name"]) == ("hard", "pcbm"))


@pytest.fixture
def alone(board):
    for folder in board.folders():
        if folder != board.root / PCBM:
            shutil.rmtree(folder)
    return board


def test_an_entry_without_a_newer_metric_checks_shows_it_as_null_and_gains_it_by_update(alone, cli, tmp_path):
    forge(alone.root / PCBM, lambda data: [report["metrics"].pop("acc_task") for report in data["reports"]])
    assert outcome(alone, PCBM) is True
    assert site_row(alone, tmp_path / "site")["acc_task"] == ""
    assert cli("leaderboard", "update", "--root", alone.root).status == 0
    assert read_entry(alone.root / PCBM, alone).mean("acc_task") > 0


@pytest.mark.parametrize("changed", ["sim", "h_star"])
def test_a_figure_whose_meaning_changed_is_neither_checked_nor_shown_beside_todays(
    alone, changed, monkeypatch, tmp_path
):
    protocol = registry.PROTOCOL + 1
    for module in ("reports.builder", "leaderboard.entries", "leaderboard.checking", "leaderboard.site"):
        monkeypatch.setattr(f"evaluator.{module}.PROTOCOL", protocol)
    monkeypatch.setitem(registry.definitions(), changed, replace(registry.definitions()[changed], changed_in=protocol))
    [(_, passed, words)] = check(alone)
    assert passed
    assert words.endswith(f"protocol {protocol - 1}: {changed}")
    [(_, passed, words)] = check(alone, new=True)
    assert not passed and "leaderboard update" in words
    row = site_row(alone, tmp_path / "site")
    assert row[changed] == ""
    assert row["rank_open"] == ("" if changed == "h_star" else "1")


def test_a_users_metric_stays_out_of_entries(alone, cli):
    metric(key="mine")(lambda evaluation: 1.0)
    try:
        assert cli("leaderboard", "update", "--root", alone.root).status == 0
    finally:
        remove_metric("mine")
    assert "mine" not in read_entry(alone.root / PCBM, alone).reports[0].metrics
