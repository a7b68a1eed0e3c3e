"""Every command and snippet of the README and the manual, run page by page in an empty folder.

They run as written. The built-in scenarios and `--draws` are shrunk, the Hub is a stand-in on loopback, and the models
named are tiny ones of the same classes.
A YAML block whose first line is `# NAME.yaml` is saved under that name, and likewise
Python with `# NAME.py`. A block marked `sh` needs a shell, a cluster or an idle machine; `SHELL_BLOCKS` lists where
each kind is run instead.
"""

import importlib.util
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants
from small_benchmark import shrink_builtins
from tiny_models import cache_as

from elements_gen import load_scenario
from evaluator.reports.registry import definitions

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
MODELS = {
    "timm/resnet18.a1_in1k": "timm",
    "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k": "timm",
    "google/siglip-base-patch16-224": "siglip",
    "google/owlvit-base-patch32": "owlvit",
    "facebook/dinov2-small": "dinov2",
}
SHELL_BLOCKS = {
    "scripts/test": "is what runs this",
    ".ci/run": "is what runs this",
    "scripts/site": "test_the_manual_and_the_api_reference_build",
    "pip install": "test_real_backbone.py",
    "python scripts/bench_": "test_the_speed_benchmarks_run",
    "python scripts/null_": "test_the_speed_benchmarks_run",
    "python scripts/coverage_": "test_the_speed_benchmarks_run",
    "python scripts/copy_": "test_copies.py",
    "elements ingest ": "test_layouts.py",
    "elements study real ": "test_real_data.py",
    "git clone ": "is no command of ours",
    "git -C ": "is no command of ours",
    "python examples/": "test_the_example_models_train_and_are_scored",
    "pytest examples/": "test_main_job.py",
    "dask ": "test_cluster.py",
    "elements generate standard --out runs/standard --scheduler": "test_cluster.py",
}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(text):
    return [words for line in text.replace("\\\n", " ").splitlines() if (words := shlex.split(line, comments=True))]


@pytest.fixture(scope="module")
def shrunk(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        shrink_builtins(patch, tmp_path_factory.mktemp("manual"))
        yield


@pytest.fixture
def sandbox(shrunk, hub, tiny_model, tmp_path, monkeypatch):
    for name, kind in MODELS.items():
        cache_as(Path(constants.HF_HUB_CACHE), name, tiny_model(kind))
    # A random CLIP would lose every concept to Label-free CBM's cutoffs.
    monkeypatch.setattr("evaluator.workflows.studies.table.DEFAULT_IMAGE_TEXT_MODEL", "google/siglip-base-patch16-224")
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setattr("evaluator.reports.registry._declared", dict(definitions()))  # a page may declare metrics
    return work


def run_command(words, cli):
    if words[0] == "pytest":
        outcome = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
        assert outcome.returncode == 0, outcome.stdout
        return
    assert words[0] in ("elements", "scripts/run"), words
    arguments, target = words[1:] or ["benchmark", "quick", "--out", "runs/quick"], None
    if ">" in arguments:
        *arguments, _, target = arguments
    if "--draws" in arguments:
        arguments[arguments.index("--draws") + 1] = "10"
    outcome = cli(*arguments)
    assert outcome.status == 0, (words, outcome.err)
    if target:
        Path(target).write_text(outcome.out)


LONG_PAGES = (
    "results.md",
    "leaderboard.md",
    "tutorial-entry.md",
    "tutorial-hypothesis.md",
    "tutorial-shift.md",
    "scenarios.md",
)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page.name in LONG_PAGES), id=page.name)
        for page in PAGES
        if blocks(page)
    ],
)
def test_a_page_runs_from_top_to_bottom(page, sandbox, cli):
    names = {}
    for kind, text in blocks(page):
        named = re.match(r"# (\S+\.(?:yaml|py))\n", text)
        if named:
            Path(named[1]).parent.mkdir(exist_ok=True)
            Path(named[1]).write_text(text)
            if "\ntask:" in text or "\nextends:" in text:
                load_scenario(named[1])
            elif kind == "python":
                compile(text, named[1], "exec")
        elif kind == "python":
            exec(compile(text, page.name, "exec"), names)
        elif kind == "bash":
            for words in commands(text):
                run_command(words, cli)
        elif kind == "sh":
            assert all(" ".join(words).startswith(tuple(SHELL_BLOCKS)) for words in commands(text)), text
        elif kind == "powershell":
            [words] = [line.split() for line in text.replace("\\", "/").splitlines() if "Scripts/elements" in line]
            run_command(["elements", *words[1:]], cli)
        else:
            assert kind == "text", f"a {kind} block that nothing runs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert path.exists() and (
            not anchor or anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
        ), target


@pytest.mark.slow
def test_the_manual_and_the_api_reference_build(tmp_path):
    pytest.importorskip("sphinx")
    subprocess.run(
        [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", ROOT / "docs", tmp_path], check=True
    )
    reference = (tmp_path / "api.html").read_text()
    for name in ("evaluator.evaluate", "evaluator.testing.assert_less", "elements_gen.ingest"):
        assert f'id="{name}"' in reference


@pytest.mark.slow
@pytest.mark.parametrize("name", ["joint_cbm", "concept_embedding_model"])
def test_the_example_models_train_and_are_scored(name, tmp_path, monkeypatch, capsys):
    if name != "joint_cbm" and not importlib.util.find_spec("torch_concepts"):
        pytest.skip("pytorch-concepts is not installed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]("tiny", "150")
    assert float(re.search(r"h_star=([\d.]+)", capsys.readouterr().out)[1]) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    sorted([*ROOT.glob("scripts/bench_*.py"), ROOT / "scripts/null_rate.py", *ROOT.glob("scripts/coverage_*.py")]),
    ids=lambda script: script.name,
)
def test_the_speed_benchmarks_run(script, tmp_path):
    printed = subprocess.check_output([sys.executable, script, "--scale", "0.05"], cwd=tmp_path, text=True)
    assert re.search(r"\d +target ", printed)
    assert not re.search(r"\b(nan|inf)\b", printed)
    for gap in re.findall(r"gap ([-+\d.e]+)", printed):  # between our result and the rival's
        assert float(gap) < 1e-3
