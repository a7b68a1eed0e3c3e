"""A package that is really found by its entry points, as an installed one is."""

import shutil
import sys

import pytest

from elements_gen import Dataset
from evaluator import ElementsError, evaluate, fit, label

CODE = """
from evaluator.methods.baselines import pcbm

def ridge(activations, labels, penalty=2.0):
    return pcbm(activations, labels, penalty)

def reddest(phrases, device):
    is_red = ["red " in phrase.split("a ", 1)[-1][:4] for phrase in phrases]
    return lambda images: [[float(red) for red in is_red]] * len(images)
"""
POINTS = """
[elements_bench.methods]
their-ridge = their_package:ridge
broken = their_package:gone
[elements_bench.labellers]
all-red = their_package:reddest
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    (info := tmp_path / "site" / "their_package-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: their-package\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(POINTS)
    (info.parent / "their_package.py").write_text(CODE)
    monkeypatch.syspath_prepend(info.parent)
    yield
    sys.modules.pop("their_package", None)


def test_a_registered_method_is_fitted_by_name_and_reproduced_only_when_named(synthetic, cli, tmp_path):
    run = evaluate(fit("their-ridge", synthetic, out=tmp_path / "model"), synthetic).provenance["run"]
    assert (run["method"], run["built_in"], run["options"]) == ("their-ridge", False, {"penalty": 2.0})
    command = ("reproduce", tmp_path / "model", "--data", synthetic.data.path)
    assert cli(*command).refused("--method") and cli(*command, "--method", "their-ridge").status == 0


@pytest.mark.parametrize(
    ("name", "words"), [("their-rigde", "Did you mean their-ridge"), ("broken", "cannot be loaded")]
)
def test_a_misspelt_or_broken_plug_in_is_named(name, words, synthetic):
    with pytest.raises(ElementsError, match=words):
        fit(name, synthetic)


def test_a_registered_labeller_labels_by_name(tiny, tmp_path):
    folder = shutil.copytree(tiny.path, tmp_path / "data")
    label(folder, "all-red", "theirs", rows={"test": 5}, threshold=0.5)
    labels = Dataset(folder).concepts("task", "test", "theirs")[:5]
    assert (labels == [name == "red" for name in tiny.label_space.concepts]).all()
