"""The lower bounds in pyproject.toml are versions that work."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement

# These two, with their CUDA libraries, are several GB. They are borrowed from the present environment, so their own
# lower bounds are not tested.
BORROWED = ("torch", "torchvision")
SHIPPED = ("pyproject.toml", "README.md", "LICENSE", "elements_bench_pytest.py", "elements_gen", "evaluator")


def borrow(name, site_packages, seen):
    """Link a distribution, and all that it needs but for our own dependencies, into `site_packages`."""
    seen.add(name)
    distribution = metadata.distribution(name)
    for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
        if not (site_packages / top).exists():
            (site_packages / top).symlink_to(distribution.locate_file(top))
    for needed in map(Requirement, distribution.requires or ()):
        if re.match("torch|triton|cuda|nvidia", needed.name) and needed.name not in seen:
            try:
                borrow(needed.name, site_packages, seen)
            except metadata.PackageNotFoundError:  # it belongs to another platform or to an extra
                continue


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="borrowing torch needs symbolic links")
def test_the_main_job_runs_on_the_lowest_versions_of_the_direct_dependencies(root, tmp_path, empty_cache, tiny_model):
    environment, source = tmp_path / "environment", tmp_path / "source"
    venv.create(environment, with_pip=True)
    python, elements = environment / "bin" / "python", environment / "bin" / "elements"
    site_packages = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    borrow("torchvision", site_packages, set())
    source.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (root / name).is_dir() else shutil.copy)(root / name, source / name)
    dependencies = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [line.replace(">=", "==") for line in dependencies if Requirement(line).name not in BORROWED]
    assert all("==" in line for line in lowest)
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", source, *lowest, cwd=tmp_path)

    assert "benchmark" in run(elements, "--help", cwd=tmp_path)
    assert "--backbone" in run(elements, "benchmark", "--help", cwd=tmp_path)
    assert "oracle" in run(elements, "benchmark", "tiny", "--backbone", "cnn", "--out", "run", cwd=tmp_path)
    run(elements, "verify", "run/data", "--pixels", cwd=tmp_path)

    (tmp_path / "backbone.yaml").write_text(json.dumps({"source": "timm", "name": str(tiny_model("timm"))}))
    run(elements, "fit", "pcbm", "--data", "run/data", "--backbone", "backbone.yaml", "--out", "pcbm", cwd=tmp_path)
    report = json.loads(run(elements, "evaluate", "pcbm", "--data", "run/data", "--json", cwd=tmp_path))
    assert 0 < report["metrics"]["h_star"]["value"] <= 1

    export = (
        "import evaluator; from torch import nn\n"
        "model = nn.Sequential(nn.Conv2d(3, 10, 5, 4), nn.BatchNorm2d(10), nn.AdaptiveAvgPool2d(1), nn.Flatten())\n"
        "evaluator.evaluate(model, 'run/data', scale='logit', only='auroc', save='network', export=True)"
    )
    assert run(python, "-c", export, cwd=tmp_path) == ""
    assert "model.onnx" in (tmp_path / "network" / "submission.yaml").read_text()
    assert json.loads(run(elements, "evaluate", "network", "--data", "run/data", "--json", cwd=tmp_path))["metrics"]

    pd.DataFrame({"id": ["a", "b"], "red": [0, 1]}).to_excel(tmp_path / "labels.xlsx", index=False)
    (tmp_path / "labels.csv").write_text("id;red\na;0,0\nb;1,0\n")
    read = (
        "import pathlib, sys; from elements_gen.tables.reading import read_raw_table\n"
        "read_raw_table(pathlib.Path(sys.argv[1]))"
    )
    for table in ("labels.xlsx", "labels.csv"):
        run(python, "-c", read, table, cwd=tmp_path)

    load = "import datasets; print(len(datasets.load_dataset('run/data', cache_dir='hf')['test'][0]['concepts']))"
    assert run(python, "-c", load, cwd=tmp_path).strip() == "10"
