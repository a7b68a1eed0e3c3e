"""Tables, charts, pages, comparisons and assertions agree on what seeds of one thing are."""

import pytest
from made_up_reports import made_up

from evaluator import ElementsError, Metric, compare, evaluate, fit, plot_grid, to_frame, to_latex, write_page
from evaluator.reports.seeds import seed_groups, seeds_of_one
from evaluator.testing import Inconclusive, assert_greater

RUN = {"method": "pcbm", "code": "a", "options": {"penalty": 1.0}, "dataset_digest": "1", "trained_on": "task"}
SEARCH = {"candidates": {"penalty": [1.0, 2.0]}, "chosen_on": "validation"}


def recorded(seed, name="pcbm-task", **changes):
    return made_up(name, seed, run=RUN | {"seed": seed} | changes)


@pytest.mark.parametrize(
    "change",
    [
        {"code": "b"},
        {"options": {"penalty": 2.0}},
        {"search": SEARCH},
        {"dataset_digest": "2"},
        {"labels_digest": "2"},
        {"unlabelled": True},
        {"head": True},
        {"precision": "bf16"},
        {"edits": ["red and green are swapped"]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_record_that_differs_is_another_thing(change):
    assert len(seed_groups([recorded(0), recorded(1, **change)])) == 2


def test_the_version_the_name_and_the_searchs_choice_are_not_compared():
    first = recorded(0, search=SEARCH, version="1")
    second = recorded(1, "another name", search=SEARCH, options={"penalty": 2.0}, version="2")
    assert len(seed_groups([first, second])) == 1


def test_a_whole_number_is_the_same_option_as_its_float():
    assert len(seed_groups([recorded(0), recorded(1, options={"penalty": 1})])) == 1


def test_the_same_seeds_under_two_names_make_two_rows():
    reports = [recorded(seed, name) for name in "ab" for seed in range(2)]
    assert seed_groups(reports) == [reports[:2], reports[2:]]


def test_without_a_record_names_and_stated_options_count():
    stated = [made_up("mine", seed, run={"options": {"epochs": seed // 2}}) for seed in range(4)]
    assert [len(group) for group in seed_groups([*stated, made_up("a", 0), made_up("b", 1)])] == [2, 2, 1, 1]


def test_other_aliases_make_another_thing():
    assert len(seed_groups([made_up("mine", 0), made_up("mine", 1, aliases={"rot": "green"})])) == 2


def test_a_stated_option_that_repeats_the_seed_parts_nothing():
    reports = [made_up("mine", seed, run={"seed": seed, "options": {"seed": seed}}) for seed in range(2)]
    assert seed_groups(reports) == [reports]


def test_a_refusal_names_the_run_and_the_option_or_the_lacking_seed():
    with pytest.raises(ElementsError, match=r"\(number 3\).*penalty is 1.0 and 2.0"):
        seeds_of_one([recorded(0), recorded(1), recorded(2, options={"penalty": 2.0})])
    with pytest.raises(ElementsError, match="needs a `seed`"):
        seeds_of_one([made_up("cbm-seed-0", None), made_up("cbm-seed-1", None)])


def test_a_frame_tells_settings_apart():
    frame = to_frame([recorded(0), recorded(0, options={"penalty": 2.0}, search=SEARCH, code="b")])
    assert frame[["options.penalty", "code", "split"]].to_numpy().tolist() == [[1, "a", "test"], [2, "b", "test"]]
    assert frame["search.penalty"].dropna().tolist() == ["[1.0, 2.0]"]


@pytest.fixture(scope="module")
def settings(synthetic):
    """Two seeds of one penalty, and then two of another."""
    models = [fit("pcbm", synthetic, seed=seed, options={"penalty": 3 if seed > 1 else 0.01}) for seed in range(4)]
    return [evaluate(model, synthetic) for model in models]


def test_two_settings_get_two_rows_and_two_lines_that_name_them(settings):
    table = to_latex(settings, ["sim"])
    assert "penalty 0.01 & 2 &" in table and "penalty 3 & 2 &" in table
    labels = [text.get_text() for text in plot_grid(settings).legends[0].get_texts()]
    assert labels == ["pcbm, penalty 0.01", "pcbm, penalty 3"]


def test_two_settings_are_refused_as_one_side_or_one_page(settings, tiny, tmp_path):
    for use in (compare, assert_greater, lambda mixed, _: write_page(mixed, tiny, tmp_path / "page.html")):
        with pytest.raises(ElementsError, match="differ in their options"):
            use(settings, settings[:2])


def test_copies_of_one_report_are_no_evidence_about_a_method(settings):
    first, second = [settings[0]] * 3, [settings[2].model_copy(deep=True) for _ in range(3)]
    assert compare(first, second)["h_star"] == compare(settings[0], settings[2])["h_star"]
    assert compare(first, second)["h_star"]["about"] == "these two models"
    with pytest.raises(Inconclusive):
        assert_greater(first, 0.1)


def test_one_fit_under_three_declared_seeds_is_not_three_seeds(synthetic):
    model = fit("pcbm", synthetic)
    with pytest.raises(ElementsError, match="seed` of its own"):
        assert_greater([evaluate(model, synthetic, seed=seed) for seed in range(3)], 0.1)


def test_a_method_keeps_its_colour_and_its_backbone_its_name_over_two_scenarios():
    def report(method, dataset, size, domain):
        backbone = {"name": "resnet18", "preprocessing": {"size": size}}
        return made_up(f"{method}-{domain}", method=method, dataset=dataset, backbone=backbone, trained_on=domain)

    scenarios = (("small", 64), ("large", 128))
    reports = [report(method, *one, domain) for one in scenarios for method in ("pcbm", "joint") for domain in "ab"]
    [legend] = plot_grid(reports).legends
    assert [text.get_text() for text in legend.get_texts()] == [
        "pcbm, small",
        "joint, small",
        "pcbm, large",
        "joint, large",
    ]
    lines = [container.lines[0] for container in legend.figure.axes[0].containers]
    assert lines[0].get_color() == lines[2].get_color() != lines[1].get_color() == lines[3].get_color()
    assert lines[0].get_linestyle() != lines[2].get_linestyle()


def test_seeds_that_agree_do_not_make_the_luck_of_the_test_rows_a_difference():
    def side(name, value):
        figures = [{"value": value + seed / 1e4, "low": value - 0.03, "high": value + 0.03} for seed in range(3)]
        return [
            made_up(name, seed).model_copy(update={"metrics": {"auroc": Metric(**one)}})
            for seed, one in enumerate(figures)
        ]

    found = compare(side("a", 0.91), side("b", 0.9))["auroc"]
    assert found["low"] < 0 < found["high"] and found["over"] == "images and seeds"
