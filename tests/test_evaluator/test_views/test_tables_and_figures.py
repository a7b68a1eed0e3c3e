import shutil
import subprocess

import numpy as np
import pytest
from made_up_reports import at_noise, made_up, step
from small_benchmark import HOSTILE

from evaluator import ElementsError, Metric, Reports, compare, plot_grid, to_frame, to_latex
from evaluator.reports.registry import definitions
from evaluator.views.paper_tables import comparison_table, means_table
from evaluator.views.terminal import print_benchmark

SWEEP = at_noise(1, 0.2, [0.1, 0.2, 0.6]) + at_noise(2, 0.05, [0.7, 0.8, 0.9])


def rows(reports, *keys):
    return [list(row) for row in means_table(reports, keys or ["h_star"], 2).rows]


def test_latex_gives_the_mean_and_sample_deviation_by_swept_value():
    assert to_latex(SWEEP).splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"model & seeds & h* \\",
        r"\midrule",
        r"pcbm-noisy, noise 0.2 & 3 & 0.300 $\pm$ 0.265 \\",
        r"pcbm-noisy, noise 0.05 & 3 & 0.800 $\pm$ 0.100 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 0},
        {"seed": None},
        {"name": "other"},
        {"method": "other"},
        {"on": "ood"},
        {"trained_on": "ood"},
        {"labels": "random25"},
        {"dataset_digest": "2"},
        {"protocol": 1},
        {"precision": "bf16"},
        {"backbone": {"name": "cnn"}},
    ],
    ids=str,
)
def test_only_seeds_of_one_thing_are_averaged_and_no_two_rows_read_alike(change):
    first, second = rows([made_up(), made_up(**{"seed": 1} | change)])
    assert first[-1] == second[-1] == "0.50"
    assert first != second


def test_names_that_end_in_their_seed_are_one_method():
    assert rows([made_up("joint-seed-0", 0), made_up("joint-seed-1", 1)]) == [["joint", "2", "0.50 ± 0.00"]]


def test_nulls_limits_and_figures_of_the_data_are_shown_as_such():
    shared = {"error_rate": 0.25, "excess": Metric(value=0.1, at_most=True)}
    first = made_up(seed=0, metrics={"h": 1.0, "estimated_error": 0.1} | shared)
    second = made_up(seed=1, metrics={"h": None, "estimated_error": Metric(value=0.3, floor=True)} | shared)
    [row] = rows([first, second], "h", "estimated_error", "excess", "error_rate")
    assert row[2:] == ["–", "≥0.20 ± 0.14", "≤0.10 ± 0.00", "0.25"]
    frame = to_frame([first, second])
    assert frame["h"].isna().tolist() == [False, True]
    assert frame["estimated_error.limit"].fillna("").tolist() == ["", "at least"]
    outcomes = {row[0]: row[-1] for row in comparison_table(compare(first, second)).rows}
    assert outcomes["estimated error"] == "only limits"


def test_a_frame_has_a_column_for_each_swept_setting_and_none_hides_another():
    assert to_frame(SWEEP).groupby("noise")["h_star"].mean().to_dict() == pytest.approx({0.2: 0.3, 0.05: 0.8})
    swept = {"trained_on": step("noise", 0.1), "labels": step("error_rate", 0.05), "on": step("noise", 0.4)}
    [row] = to_frame(made_up(metrics={"error_rate": 0.049, "seed": 7.0}, swept=swept)).to_dict("records")
    expected = {"noise": 0.1, "on.noise": 0.4, "labels.error_rate": 0.05, "error_rate": 0.049, "metrics.seed": 7}
    assert {key: row[key] for key in expected} == expected
    assert row["seed"] == 0


@pytest.mark.parametrize("view", [to_frame, to_latex, plot_grid])
def test_a_misspelt_metric_or_something_other_than_reports_is_refused(view):
    with pytest.raises(ElementsError, match="h_star"):
        view(SWEEP, "hstar")
    with pytest.raises(ElementsError, match="no report"):
        view(["results.json"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_any_name_and_every_metric_compiles(tmp_path):
    names = [HOSTILE, r"\undefined{ & 50% #1 ~_", "[a]", '* "é" `a` -- ρ | λ\n\nb']
    metrics = {key: Metric(value=-0.5, floor=True) for key in definitions()}
    table = to_latex([made_up(name, seed, metrics) for name in names for seed in (0, 1)], metrics)
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + table + r"\end{document}"
    (tmp_path / "t.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_users_text_stays_text():
    reports = Reports([made_up(HOSTILE), made_up(r"_a|b\c 5%")])
    assert r"\_a\textbar{}b\textbackslash{}c 5\% &" in to_latex(reports)
    assert r"| \_a\|b\\c 5% |" in means_table(reports).markdown()
    for shown in (reports, reports[0], compare(*reports)):
        assert "&lt;img src=x" in shown._repr_html_()
        assert len(repr(shown)) < 150


def test_the_figure_has_a_line_for_each_method_in_the_order_of_the_swept_value():
    figure = plot_grid([*SWEEP, *at_noise(1, 0.2, [0.4, 0.4], "_own"), made_up("oracle", None, trained_on="none")])
    [axes], [legend] = figure.axes, figure.legends
    line, _, [bars] = axes.containers[0]
    assert np.array(line.get_xydata()) == pytest.approx(np.array([[0.05, 0.8], [0.2, 0.3]]))
    assert bars.get_segments()[0][:, 1] == pytest.approx([0.7, 0.9])
    assert [text.get_text() for text in legend.get_texts()] == ["pcbm", "_own", "oracle"]
    assert axes.get_xlabel() == "noise of the training data"


def test_the_figure_goes_by_the_tested_domain_where_that_varies_and_says_what_is_null():
    reports = [made_up(on="task"), made_up(on="ood"), made_up(on="far", metrics={"h_star": None})]
    [axes] = plot_grid(reports).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["task", "ood", "far"]
    assert "null: 1 of 3" in axes.get_title("left")


def test_the_terminal_names_a_step_by_its_value(capsys):
    [report] = at_noise(4, 0.2, [0.5])
    print_benchmark([report.model_copy(update={"verdict": {"status": "faithful", "cause": "none found"}})])
    assert "pcbm-noisy, noise 0.2" in capsys.readouterr().out
