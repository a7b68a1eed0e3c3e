from dataclasses import replace

import pytest

from elements_gen import generate
from evaluator import fit, fit_seeds

OWN = """
from pathlib import Path
from evaluator.methods.baselines import pcbm as probes
Path(__file__).with_name("was run").touch()
def pcbm(activations, labels, penalty=0.01, token=""):
    return probes(activations, labels, penalty)
"""


@pytest.fixture
def again(cli, tiny):
    return lambda folder, *more: cli("reproduce", folder, "--data", tiny.path, *more)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "pcbm", "options": {"penalty": 3}, "trained_on": "ood", "head": True},
        {"method": "pcbm-svm", "search": {"cost": [0.01, 1]}, "options": {"examples": 9}, "labels": "random25"},
        {"method": "rescaled", "unlabelled": True},
    ],
)
def test_seeds_come_out_again(settings, synthetic, again, tmp_path):
    fit_seeds(bench=synthetic, seeds=[3, 5], out=tmp_path, **settings)
    result = again(tmp_path)
    assert result.status == 0 and result.out.count("figures agree") == 2


def test_a_model_that_its_record_does_not_give_fails_with_the_figures(synthetic, again, tmp_path):
    other = fit("pcbm", synthetic, labels="random25")
    replace(fit("pcbm", synthetic), scorer=other.scorer).save(tmp_path)
    result = again(tmp_path)
    assert result.status == 1 and "sim was" in result.out


def test_no_code_that_a_record_names_is_run(synthetic, again, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "named_by_a_record.py").write_text(OWN)
    model = fit("pcbm", synthetic)
    model.changed(run=model.about.run | {"method": "named_by_a_record:pcbm"}).save("model")
    assert again("model").refused("--method") and not (tmp_path / "was run").exists()


def test_a_users_method_and_private_options_are_named_by_the_user(synthetic, again, tmp_path):
    (tmp_path / "reproduced.py").write_text(OWN)
    method = f"{tmp_path}/reproduced.py:pcbm"
    fit(method, synthetic, options={"penalty": 1, "token": "private"}, out=tmp_path / "model")
    assert "private" not in (tmp_path / "model/submission.yaml").read_text()
    assert again(tmp_path / "model").refused("not built in")
    assert again(tmp_path / "model", "--method", method).refused("only a digest of the option token")
    assert again(tmp_path / "model", "--method", method, "--option", "token=private").status == 0


def test_other_data_and_a_model_without_a_record_are_refused(synthetic, truth, cli, again, tmp_path):
    other = generate("tiny", tmp_path / "other", seed=9)
    assert cli("reproduce", fit("pcbm", synthetic).save(tmp_path / "model"), "--data", other.path).refused("digest")
    assert again(truth.save(tmp_path / "table")).refused("no record")
