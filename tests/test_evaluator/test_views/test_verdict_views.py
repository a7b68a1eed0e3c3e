"""What the terminal and a notebook say of a verdict."""

import pytest
from made_up_reports import made_up
from small_benchmark import HOSTILE

from evaluator import Metric, Report, Reports
from evaluator.views.failures import confusions, failures
from evaluator.views.terminal import print_benchmark, print_report
from evaluator.views.verdict_words import fails, headline

HOLDS = {"auroc": 1.0, "f1": 1.0, "status": "faithful"}
FAILS = {"auroc": 0.99, "f1": 0.5, "status": "unfaithful"}


def judged(concepts, name="model", protocol=3, h_star=0.957, **verdict):
    metrics = {"h_star": h_star, "auroc": 0.99, "f1": 0.9, "nec": Metric(value=None, reason="It has no head.")}
    shift = {"status": "unfaithful", "cause": "shift", "causes": ["shift"], "explanation": "Because."}
    report = made_up(name, metrics=metrics, protocol=protocol)
    return report.model_copy(update={"concepts": concepts, "verdict": shift | verdict})


@pytest.fixture
def printed(capsys):
    def lines(report):
        print_report(report)
        return capsys.readouterr().out.splitlines()

    return lines


def test_the_terminal_leads_with_the_verdict_and_then_the_failing_concepts(printed):
    lines = printed(judged({"red": HOLDS, "green": FAILS}, fails=["F1"]))
    assert lines[2].startswith("Unfaithful: shift. It works on the kind of images")
    firsts = [line.split()[0] for line in lines if line]
    assert firsts.index("Failing:") < firsts.index("green") < firsts.index("red") < firsts.index("h*")


def test_a_null_metric_has_its_reason_and_no_row_of_dashes(printed):
    report = judged({"red": HOLDS, "green": {"auroc": None, "f1": None, "status": "unknown"}})
    for text in ("\n".join(printed(report)), report._repr_html_()):
        assert "–" not in text
        assert "No NEC: It has no head." in text


def test_a_notebook_leads_with_the_verdict_and_the_failing_concepts_as_text():
    html = judged({"red": HOLDS, HOSTILE: FAILS})._repr_html_()
    assert html.index("Unfaithful: shift.") < html.index("&lt;img src=x") < html.index(">red<") < html.index(">h*<")


def test_of_312_concepts_the_one_that_fails_on_f1_alone_comes_first(printed):
    concepts = {f"c{k}": HOLDS | {"auroc": 0.96} for k in range(311)} | {"has_bill_shape::" + "hooked_" * 3: FAILS}
    lines = printed(judged(concepts))
    assert lines[lines.index(next(line for line in lines if line.startswith("──"))) + 1].startswith("has_bill")
    assert len(lines) < 50
    assert max(map(len, lines)) <= 100


def test_an_unknown_verdict_names_the_undecided_concepts_and_the_images_that_would_settle_it():
    report = judged({"red": HOLDS, "rare": HOLDS | {"status": "unknown"}}, status="unknown", more_images=1200)
    found = failures(report)
    assert (found.title, found.concepts) == ("Undecided concepts", ["rare"])
    assert "About 1,200 more" in found.words


def test_where_only_a_mean_fails_the_concepts_with_most_errors_are_shown():
    concepts = {"red": HOLDS, "green": HOLDS | {"f1": 0.95}, "blue": HOLDS | {"wins_its_group": 0.8}}
    found = failures(judged(concepts, fails=["h*"]))
    assert found.concepts == ["blue", "green"]
    assert found.words.startswith("No concept fails alone, but together their errors fail h*.")


@pytest.mark.parametrize(("condition", "words"), [("excess", "leakage"), ("own head", "own head")])
def test_no_concept_is_blamed_for_leakage_or_a_wrong_head(condition, words):
    found = failures(judged({"red": HOLDS | {"f1": 0.95}}, fails=[condition]))
    assert found.concepts == []
    assert words in found.words


def test_a_concept_that_is_right_by_threshold_and_loses_its_group_is_named():
    report = judged({"red": HOLDS | {"wins_its_group": 0.75}, "green": FAILS})
    report.detail["confusion"] = [[0.75, 0.25], [0, 1]]
    assert confusions(report) == (
        "By each group's top score, it reads red as green 25%. "
        "These pass by threshold, yet are outscored by a rival: red (25% of its images)."
    )


def test_a_table_says_why_the_lower_of_two_close_figures_is_unfaithful(capsys):
    good = judged({}, "good", h_star=0.959, status="faithful", cause="none found", causes=[])
    reports = Reports([good, judged({}, "bad", fails=["acc task"])])
    print_benchmark(reports)
    text = capsys.readouterr().out
    assert "  bad (shift) fails acc task\n" in text
    assert "  shift: It works on" in text
    assert "Unfaithful: shift. It fails acc task." in reports._repr_html_()


@pytest.mark.parametrize(
    ("explanation", "expected"),
    [
        ("h* is 0.312 of a possible 0.50; AUROC is under 0.95 for a, b. More.", ["h*", "AUROC"]),
        ("Balanced accuracy is under 0.9 for a. h* is 0.99.", ["balanced accuracy"]),
        ("h* is 0.20 on square red solid. More.", ["h* of a group"]),
    ],
)
def test_what_fails_under_protocol_2_is_read_from_its_explanation(explanation, expected):
    assert fails(judged({}, protocol=2, explanation=explanation)) == expected


def test_offsets_only_never_stands_beside_what_moved_them():
    assert headline(judged({}, protocol=2, causes=["offsets only", "shift"])) == "Unfaithful: shift."


@pytest.mark.parametrize(("folder", "expected"), [("format-1", {"blue"}), ("format-2", {"square", "circle"})])
def test_a_stored_report_still_has_its_failing_concepts(root, printed, folder, expected):
    report = Report.load(root / "tests" / "stored" / folder / "report.json")
    assert set(failures(report).concepts) == expected
    assert {line.split()[0] for line in printed(report) if " unfaithful " in line} == expected
