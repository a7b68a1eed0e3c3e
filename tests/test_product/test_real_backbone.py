"""The findings on ResNet-18's real weights, which these tests download."""

import json
import shutil
import site
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skimage.data
from PIL import Image

from evaluator import benchmark, evaluate

pytestmark = pytest.mark.slow


def test_what_quick_shows(tmp_path):
    rows = {report.name: report for report in benchmark("quick", tmp_path)}
    h_star = {name: report.h_star.value for name, report in rows.items()}
    assert all(report.h.value >= 0.95 for name, report in rows.items() if name.startswith("pcbm-"))
    assert rows["random"].h.value >= 0.8 and h_star["random"] <= 0.1
    assert rows["pcbm-task"].sim.value >= 0.9 and h_star["pcbm-task"] >= 0.98
    assert h_star["pcbm-ood"] <= 0.6 and h_star["pcbm-ood"] < min(
        h_star["pcbm-near_forall"], h_star["pcbm-near_exists"]
    )
    assert h_star["pcbm-random25"] >= 0.9 and rows["pcbm-random25"].systematic is False
    assert rows["pcbm-systematic15"].systematic and h_star["pcbm-systematic15"] <= h_star["pcbm-random25"] - 0.15


def test_the_shortcut_breaks_a_probe_and_its_untied_control_holds(tmp_path):
    benchmark("shortcut", tmp_path)
    tied, control = (
        {
            on: evaluate(tmp_path / "submissions" / name, tmp_path / "data", on=on).h_star.value
            for on in ("task", "untied", "reversed")
        }
        for name in ("pcbm-task", "pcbm-untied")
    )
    assert tied["task"] - 0.1 > tied["untied"] > tied["reversed"] + 0.05 and min(control.values()) > 0.9


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_the_main_job(root, tmp_path, source):
    """The new environment borrows this one's dependencies, but not its editable install."""
    clone, venv = tmp_path / "clone", tmp_path / "venv"
    subprocess.run(["git", "clone", "--quiet", root, clone], check=True)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [venv / "bin" / "pip", "--quiet"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, clone], check=True)
    subprocess.run([*pip, "install", "--no-deps", next(tmp_path.glob("*.whl"), f"git+{clone.as_uri()}")], check=True)
    shutil.rmtree(clone)
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])
    printed = subprocess.check_output(
        [venv / "bin" / "elements", "benchmark", "tiny", "--out", "out"], cwd=tmp_path, text=True
    )
    assert "pcbm-systematic15" in printed and (tmp_path / "out" / "report.html").is_file()


def test_both_diagnostics_on_photographs(tmp_path, cli):
    """scikit-image's 100 faces and 100 background patches from Labeled Faces in the Wild, as image folders."""
    rng = np.random.default_rng(0)
    order = rng.permutation(200)
    photos, face = (skimage.data.lfw_subset()[order] * 255).astype(np.uint8), order < 100
    framed = np.pad(photos[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1)))
    speckled = np.where(rng.random(photos.shape) < 0.25, rng.integers(256, size=photos.shape), photos).astype(np.uint8)
    for name, images, rows in (
        ("framed", framed, range(120)),
        ("speckled", speckled, range(120)),
        ("task", photos, range(120, 200)),
        ("all", photos, range(200)),
    ):
        (tmp_path / name).mkdir()
        for row in rows:
            Image.fromarray(images[row]).save(tmp_path / name / f"{row}.png")

    def table(name, values):
        pd.DataFrame({"face": values}).rename(index="{}.png".format).to_csv(tmp_path / name, index_label="file")
        return tmp_path / name

    def diagnose(*arguments):
        return json.loads(cli("diagnose", *arguments, "--size", 96, "--json").out)

    sets = [
        one
        for name in ("framed", "speckled")
        for one in ("--aux", tmp_path / name, "--aux-labels", table("aux.csv", face[:120]))
    ]
    ranked = diagnose("shift", "--task", tmp_path / "task", *sets)["detail"]["ranking"]["face"]
    assert [row["set"] for row in ranked] == [str(tmp_path / "framed"), str(tmp_path / "speckled")]
    assert ranked[0]["high"] < ranked[1]["value"]  # 80 task images are too few to separate the ranks

    dark = photos.mean(axis=(1, 2)) < np.median(photos[~face].mean(axis=(1, 2)))
    calls = [
        diagnose(
            "labels",
            "--images",
            tmp_path / "all",
            "--true",
            table("t.csv", face),
            "--surrogate",
            table("s.csv", face | wrong),
        )
        for wrong in (rng.random(200) < 0.5, dark)
    ]
    assert [call["metrics"]["rho_p"]["systematic"] for call in calls] == [False, True]
