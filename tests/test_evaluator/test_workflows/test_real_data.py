"""Every job on a folder that `elements ingest` wrote."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from elements_gen import Dataset, ElementsError, ingest
from evaluator import Bench, benchmark, evaluate, fit, label
from evaluator.testing import Lab, assert_greater
from evaluator.workflows.studies.runner import Settings, run_study

ROOT = Path(__file__).parents[3]
CARDS = ROOT.parent / "shared" / "cards"
ERRORS = """
labels:
  random: {error_rate: 10%, steps: [{kind: flip}]}
  cued: [{kind: swap, concepts: [Red, blue], when: {shade: dark}}]
"""
needs_cards = pytest.mark.skipif(not CARDS.is_dir(), reason="the photographs are not beside the checkout")


@pytest.fixture(scope="module")
def table():
    dice = np.random.default_rng(0)
    columns = {"hue": ["Red", "green", "blue"], "shade": ["dark", "light"], "Has Frame": [0, 1], "lab": ["a", "a", "b"]}
    return pd.DataFrame({name: dice.choice(values, 600) for name, values in columns.items()})


def picture(number, hue, shade, has_frame):
    """Oblong, in one of several sizes. Its centre has the colour, and a corner says which image it is."""
    color = np.eye(3)[["Red", "green", "blue"].index(hue)] * (120 if shade == "dark" else 240)
    pixels = np.full((24 + number % 5, 40, 3), 255 * has_frame, np.uint8)
    pixels[4:-4, 6:-6], pixels[0, 20] = color, (number % 256, number // 256, 7)
    return Image.fromarray(pixels)


def read_pictures(images):
    centre = images[:, :, images.shape[2] // 2, images.shape[3] // 2]
    is_light = centre.amax(dim=1, keepdim=True) - 0.7
    blue_green_red = centre.flip(1) - 0.2
    return 20 * torch.cat([blue_green_red, -is_light, is_light, images[:, :1, -1, 0] - 0.5], dim=1)


@pytest.fixture(scope="module")
def photos(table, tmp_path_factory):
    folder, labels = tmp_path_factory.mktemp("photos"), table.astype(object).assign(file="")
    (folder / "images").mkdir()
    for number, row in enumerate(table.to_numpy()):
        picture(number, *row[:3]).save(folder / "images" / f"{number}.png")
        labels.loc[number, "file"] = f"{number}.png"
    labels.loc[::9, "hue"] = labels.loc[::7, "Has Frame"] = None
    (folder / "errors.yaml").write_text(ERRORS)
    options = {"table": labels, "domain": "lab", "task": "a", "size": 32, "labels": folder / "errors.yaml"}
    return ingest(folder / "images", folder / "data", **options)


@pytest.fixture(scope="module")
def ready(table, tmp_path_factory):
    truth = pd.get_dummies(table).to_numpy(dtype=float)
    activations = truth + np.random.default_rng(1).normal(size=truth.shape) / 10
    folder = tmp_path_factory.mktemp("ready")
    (folder / "errors.yaml").write_text(ERRORS)
    options = {"table": table, "domain": "lab", "task": "a", "labels": folder / "errors.yaml"}
    return ingest(activations=activations, out=folder / "data", **options)


def test_injected_errors_have_their_rates_and_leave_unknown_labels_unknown(photos):
    truth, cued = (photos.concepts("task", "train", labels) for labels in (None, "cued"))
    assert photos.manifest.error_rates["random"]["all"] == pytest.approx(0.1, abs=0.005)
    assert ((cued < 0) == (truth < 0)).all()
    is_dark = truth[:, photos.vocabulary.concepts.index("dark")] == 1
    assert (cued[~is_dark] == truth[~is_dark]).all()
    assert (cued[is_dark][:, [2, 0]] == truth[is_dark][:, [0, 2]]).all()


def test_a_faithful_model_of_photographs_with_unknown_labels_is_right(photos):
    report = evaluate(read_pictures, photos, scale="logit", trained_on="task")
    assert [report.metric(key).value for key in ("h_star", "h", "acc_exact", "ceiling")] == [1, 1, 1, 1]
    assert report.verdict["status"] == "unknown" and report.verdict["more_images"] < 100  # each hue has under 30
    assert report.concepts["dark"]["status"] == "faithful"


def test_preprocess_gets_each_image_in_its_own_shape(photos):
    sizes = set()

    def squash(image):
        sizes.add(image.size)
        return torch.tensor(np.array(image.resize((20, 20)))).permute(2, 0, 1) / 255

    assert evaluate(read_pictures, photos, scale="logit", preprocess=squash).h_star.value == 1
    assert sizes == {(40, height) for height in range(24, 29)}
    with pytest.raises(ElementsError, match="differ in size"):
        evaluate(read_pictures, photos, scale="logit", preprocess=lambda image: np.array(image))


def test_the_commands_take_an_ingested_folder(photos, cli, tiny_model, tmp_path):
    backbone = ("--backbone", f"timm:{tiny_model('timm')}")
    printed = cli("benchmark", photos.path, "--out", tmp_path / "run", *backbone).out
    assert [line.split()[0] for line in printed.splitlines() if line.startswith("pcbm")] == [
        *("pcbm-task", "pcbm-b", "pcbm-random", "pcbm-cued")
    ]
    assert not (tmp_path / "run" / "data").exists()
    assert cli("fit", "joint", "--data", photos.path, "--out", tmp_path / "joint", *backbone).status == 0
    assert cli("evaluate", tmp_path / "joint", "--data", photos.path, "--html", tmp_path / "page.html").status == 0
    compared = cli("compare", tmp_path / "run/submissions/oracle", tmp_path / "joint", "--data", photos.path, "--json")
    assert json.loads(compared.out)["metrics"]["h_star"]["first"] == 1
    assert cli("template", "--data", photos.path, "--out", tmp_path / "template").status == 0
    assert cli("benchmark", photos.path, "--out", tmp_path / "run", "--seed", 1).refused("nothing to draw")


def test_a_labeller_labels_groups_and_free_concepts(photos, tiny_model, tmp_path):
    folder = shutil.copytree(photos.path, tmp_path / "copy")
    assert 0 < label(folder, str(tiny_model("siglip")), "siglip", rows={"train": 36}) < 1
    labels = Dataset(folder).concepts("task", "train", "siglip")[:36]
    assert (labels[:, :3].sum(axis=1) == 1).all()
    assert 0 < labels[:, -1].sum() < 36


def test_the_main_job_needs_no_backbone_for_ready_activations(ready, tmp_path):
    reports = {report.name: report for report in benchmark(ready.path, tmp_path)}
    assert reports["pcbm-task"].h_star.value == 1
    assert reports["pcbm-cued"].verdict["cause"] == "systematic labels"
    assert reports["pcbm-random"].systematic is False
    assert evaluate(tmp_path / "submissions" / "pcbm-task", ready).sim.value > 0.9
    assert evaluate(fit("pcbm", Bench(ready.path)), ready).provenance["backbone"]["name"] == "stored"


def test_the_lab_takes_a_folder(ready):
    lab = Lab()
    assert_greater(lab.run("pcbm", ready.path, seeds=3), lab.run("random", ready, seeds=3))


def test_the_study_repeats_the_experiments_and_leaves_the_folder_alone(ready, cli, tmp_path):
    before = sorted(ready.path.rglob("*"))
    assert cli("study", "real", ready.path, "--out", tmp_path, "--seeds", 1).status == 0
    rows = pd.read_csv(tmp_path / "real.csv")
    strongest = rows[(rows.part == "labels") & (rows.strength == 1)].groupby("name")[["h_star", "error_rate"]].mean()
    assert strongest.h_star["random"] > strongest.h_star["systematic"] + 0.1
    assert strongest.error_rate["random"] == pytest.approx(strongest.error_rate["systematic"], abs=0.02)
    assert set(rows.part) == {"projection", "domain", "method", "labels", "subset"}
    assert set(rows[rows.name == "random"].query("part == 'method'").status) == {"unfaithful"}
    assert sorted(ready.path.rglob("*")) == before
    assert cli("study", "real", "--out", tmp_path).refused("takes a dataset folder")
    assert cli("study", "shift", ready.path, "--out", tmp_path).refused("draws its own data")


@needs_cards
def test_the_table_of_the_cards_follows_from_their_file_names(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "set_cards.py"))["main"](CARDS / "images", tmp_path / "cards.csv")
    assert pd.read_csv(tmp_path / "cards.csv").equals(pd.read_csv(CARDS / "cards.csv"))


@needs_cards
@pytest.mark.slow
def test_the_findings_hold_on_the_cards(tmp_path):
    options = {"table": CARDS / "cards.csv", "together": "board", "domain": "shoot", "task": "dsc", "size": 128}
    data = ingest(CARDS / "images", tmp_path / "cards", **options)
    summary = run_study("real", tmp_path / "study", Settings(seeds=1, label_rows=0), dataset=data)["summary"]
    assert summary["random projections"][-1]["h"] > 0.9 > 0.1 > summary["random projections"][-1]["h_star"]
    assert summary["the estimated error"][-1]["r"] >= 0.85
