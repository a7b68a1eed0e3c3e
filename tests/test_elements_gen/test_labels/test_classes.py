"""Classes against a reading of the `objects` and `scene` columns that shares no code with the conditions."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scenarios import OWN_GROUPS, XOR, scenes, small

from elements_gen import NUISANCES, ElementsError, NearestRow, SceneDataset, every_change, generate, load_scenario
from elements_gen.dataset.class_shares import class_shares, describe_classes
from elements_gen.dataset.columns import objects_column, scene_column
from elements_gen.labels.stated_rules import stated_rule

CONCEPTS = {"shape": ["square", "triangle"], "color": ["red", "green", "blue"], "texture": ["solid", "spots_polka"]}
CONCEPTS |= {"scale": OWN_GROUPS["scale"], "number": OWN_GROUPS["number"]}
NAMED = {group: st.sampled_from(list(names)) for group, names in CONCEPTS.items()}
OF_LOOKS = {
    "size": st.sampled_from([[0, 0.2], [0.18, 1]]),
    "position": st.sampled_from(["left", "top"]),
    "count": st.sampled_from([[0, 0], [1, 1], [1, 2], [3, 64], [1, 64]]),
}


def some_of(keys):
    chosen = st.lists(st.sampled_from(list(keys)), min_size=1, max_size=2, unique=True)
    return chosen.flatmap(lambda names: st.fixed_dictionaries({name: keys[name] for name in names}))


def nested(leaves):
    def combine(inner):
        pairs = st.lists(inner, min_size=2, max_size=2)
        return st.one_of(
            st.fixed_dictionaries({key: inner if key == "not" else pairs}) for key in ("all", "any", "not")
        )

    return st.recursive(leaves, combine, max_leaves=3)


OTHER = some_of(NAMED | OF_LOOKS) | nested(some_of(NAMED))
RELATIONS = st.builds(
    lambda one, key, other: one | {key: other}, some_of(NAMED), st.sampled_from(["left_of", "above"]), OTHER
)
CONDITIONS = nested(some_of(NAMED) | some_of(NAMED | OF_LOOKS | {"background": st.just("dark")}) | RELATIONS)
STATISTICS = st.sampled_from([{}, {"mixed": True}, {"probe": "exists"}, {"hold_out": [["red", "square"]]}])


def centre(drawn, axis):
    return drawn[axis] + drawn["size"] / 2


def is_counted(found, condition):
    low, high = condition.get("count", [1, 64])
    return low <= len(found) <= high


def logic_holds(condition, test):
    return (
        all(map(test, condition.get("all", [])))
        and ("any" not in condition or any(map(test, condition["any"])))
        and ("not" not in condition or not test(condition["not"]))
    )


def matches(condition, drawn, objects):
    tests = [drawn[group] == condition[group] for group in CONCEPTS if group in condition]
    if "size" in condition:
        tests.append(round(condition["size"][0] * 64) <= drawn["body"] <= round(condition["size"][1] * 64))
    if "position" in condition:
        tests.append(centre(drawn, "x" if condition["position"] == "left" else "y") < 32)
    for key, axis in (("left_of", "x"), ("above", "y")):
        if key in condition:
            beyond = [other for other in objects if centre(other, axis) > centre(drawn, axis)]
            tests.append(is_counted([one for one in beyond if describes(condition[key], one)], condition[key]))
    return all(tests)


def describes(condition, drawn):
    return matches(condition, drawn, []) and logic_holds(condition, lambda inner: describes(inner, drawn))


def holds(condition, objects, scene):
    return (
        is_counted([drawn for drawn in objects if matches(condition, drawn, objects)], condition)
        and ("background" not in condition or scene["background"] < "#8")
        and logic_holds(condition, lambda inner: holds(inner, objects, scene))
    )


def read_classes(conditions, batch):
    rows = zip(objects_column(batch).to_pylist(), scene_column(batch).to_pylist(), strict=True)
    return [[holds(condition, *row) for condition in [*conditions, {}]].index(True) for row in rows]


def rule_of(scenario):
    return stated_rule(scenario.classifier, scenario.vocabulary, list(scenario.all_domains.values()), 64)


@settings(max_examples=120)
@given(st.lists(CONDITIONS, min_size=1, max_size=2), STATISTICS, st.sampled_from([[], ["texture"], ["blue", "small"]]))
def test_classes_follow_the_objects_and_a_stated_rule_names_them(conditions, statistics, hidden):
    classes = {f"class {number}": condition for number, condition in enumerate(conditions)} | {"rest": "otherwise"}
    task = statistics | {"background": ["#fff", "#111"]}
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("elements_gen.scenario.scenario.PILOT_ROWS", 500)
            scenario = load_scenario(small(task, concepts=CONCEPTS, classes=classes, hidden=hidden))
            scenario = load_scenario(json.loads(json.dumps(scenario.resolved())))
    except ElementsError as error:
        assert "never occurs" in str(error)
        reject()
    batch = scenario.sampler("task", "train")(range(300))
    assert batch.label.tolist() == read_classes(conditions, batch)
    for nuisance in NUISANCES.values():
        assert read_classes(conditions, nuisance(batch[:40])) == batch.label[:40].tolist()
    if rule := rule_of(scenario):
        assert np.array_equal(rule(batch.concepts.astype(float)), np.eye(len(classes))[batch.label])
        any_rows = np.random.default_rng(0).integers(0, 3, (20, batch.concepts.shape[1])) / 2
        assert rule(any_rows).sum(axis=1) == pytest.approx(1)


def yes_if(condition):
    return {"classes": {"yes": condition, "no": "otherwise"}}


@pytest.mark.parametrize(
    ("settings", "is_stated"),
    [
        ({"classes": XOR}, True),
        ({"classes": XOR, "hidden": ["texture", "blue"], "domains": {"near": {"probe": "exists"}}}, True),
        ({"classes": XOR, "hidden": ["red"]}, True),  # red is what is neither green nor blue
        ({"classes": XOR, "hidden": ["red"], "domains": {"any": {"mixed": True}}}, False),
        ({"classes": XOR, "hidden": ["red", "blue"]}, False),
        ({"classes": XOR, "class_noise": 0.1}, False),
        (yes_if(["red", "square"]), True),
        (yes_if(["red", "square"]) | {"domains": {"any": {"mixed": True}}}, False),
        (yes_if(["red", "many"]) | {"domains": {"any": {"mixed": True}}}, True),
        (yes_if({"count": [3, 4]}), True),
        (yes_if({"count": [2, 4]}), False),
        (yes_if({"size": [0.2, 1]}), True),
        (yes_if({"size": [0.17, 1]}), False),
        (yes_if({"position": "left"}), False),
        (yes_if({"color": "red", "above": {}}), False),
        (yes_if({"background": "dark"}) | {"domains": {"dark": {"background": "#111"}}}, False),
        ({"hidden": ["texture"]}, False),
        ({"hidden": ["solid"]}, True),
        ({"class_noise": 0.1}, False),
    ],
)
def test_a_rule_is_stated_only_if_the_given_concepts_settle_the_class(settings, is_stated):
    assert (rule_of(load_scenario(small(concepts=CONCEPTS, **settings))) is not None) == is_stated


def test_shares_give_the_expectation_of_the_rule():
    def odd(scenario, **shares):
        row = [shares.get(name, 0) for name in scenario.vocabulary.concepts]
        return rule_of(scenario)(np.array([row], dtype=float))[0, 0]

    one_type, mixed = (load_scenario(small({"mixed": mixed}, classes=XOR)) for mixed in (False, True))
    tied = dict.fromkeys(["red", "green", "blue"], 1 / 3) | dict.fromkeys(
        ["square", "circle", "triangle", "plus"], 0.25
    )
    assert odd(one_type, **tied) == pytest.approx(1 / 3 * 3 / 4 + 2 / 3 * 1 / 4)
    assert odd(mixed, red=0.5, triangle=1, green=1) == 0.5
    for red, triangle in itertools.product([0, 1], repeat=2):
        assert odd(mixed, red=red, triangle=triangle, square=1, blue=1) == red ^ triangle

    both = yes_if({"all": ["red", "green"]})
    assert odd(load_scenario(small({"mixed": True}, **both)), red=0.5, green=0.5) == 0.25
    either = yes_if({"any": ["red", "green"]})
    assert odd(load_scenario(small(**either)), red=0.5, green=0.5) == 1


@pytest.mark.parametrize("settings", [{}, {"classes": XOR}])
def test_class_noise_redraws_that_share_and_scenes_read_back_agree(settings, tmp_path):
    noisy, clean = (scenes(20_000, class_noise=noise, **settings) for noise in (0.3, 0))
    kept_by_chance = 1 / len(clean.vocabulary.classes)
    assert (noisy.label != clean.label).mean() == pytest.approx(0.3 * (1 - kept_by_chance), abs=0.01)
    assert np.array_equal(noisy.objects, clean.objects)
    data = generate(small(class_noise=0.3, **settings), tmp_path)
    assert data.classes("task", "train").tolist() == noisy.label[:40].tolist()
    assert data.scenes("task", "train").label.tolist() == noisy.label[:40].tolist()


def test_a_rare_scene_without_a_class_is_refused_when_it_is_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr("elements_gen.scenario.scenario.PILOT_ROWS", 20)
    task = {"frequencies": {"blue": 0.005}, "splits": {"train": 1000}}
    scenario = load_scenario(small(task, classes={"warm": "red", "cold": "green"}))
    with pytest.raises(ElementsError, match=r"classes do not cover every scene, such as one with 4 × \w+ blue"):
        generate(scenario, tmp_path)
    assert not (tmp_path / "manifest.json").exists()


def test_a_class_may_occur_in_another_domain_alone():
    scenario = small({"hold_out": "red"}, domains={"all": {"hold_out": []}}, **yes_if("red"))
    assert describe_classes(scenario) == "task: yes 0.0%, no 100.0%\nall: yes 33.3%, no 66.7%"


def test_hidden_concepts_are_in_their_own_column_and_nowhere_else(tmp_path):
    steps = [{"kind": "flip", "rate": 0.2}, {"kind": "swap", "concepts": ["red", "blue"], "when": "solid"}]
    scenario = small({"counterfactuals": True}, labels={"noisy": steps}, domains={"near": {"probe": "forall"}})
    whole, data = (
        generate(scenario, tmp_path / "a"),
        generate(scenario | {"hidden": ["Texture", "blue"]}, tmp_path / "b"),
    )
    space = data.label_space
    assert (data.manifest.format, whole.manifest.format) == (2, 1)
    assert space.concepts == ["square", "circle", "triangle", "plus", "red", "green"]
    assert data.manifest.hidden_concepts == ["blue", "solid", "spots_polka", "stripes_diagonal"]
    assert (space.groups, space.class_rule, list(space.phrases)) == ([[0, 1, 2, 3]], None, space.concepts)
    assert isinstance(whole.label_space.class_rule, NearestRow)
    assert data.ids("task", "train") == whole.ids("task", "train")
    assert np.array_equal(data.classes("task", "train"), whole.classes("task", "train"))
    assert np.array_equal(data.hidden_concepts("task", "train"), whole.concepts("task", "train")[:, 6:])
    for labels in (None, "noisy"):
        assert np.array_equal(data.concepts("task", "train", labels), whole.concepts("task", "train", labels)[:, :6])
    assert set(data.table("near", "train", ["probe"])["probe"].to_pylist()) == set(space.concepts)
    item = SceneDataset(data.manifest.scenario)[0]
    assert (len(item["counterfactual_concepts"]), len(item["hidden_concepts"])) == (6, 4)


def test_every_change_numbers_its_concepts_among_the_given_ones():
    batch = scenes(36, hidden=["shape", "red"])
    changed, source, removed = every_change(batch)
    assert len(changed) == 24 * 2 + 36 * 2
    assert batch.concepts[source, removed].all()
    assert not changed.concepts[np.arange(len(changed)), removed].any()


def best_accuracy(batch):
    """Of any rule on the given concepts: for each row of them, name its commonest class."""
    _, rows = np.unique(batch.concepts, axis=0, return_inverse=True)
    counts = np.zeros((rows.max() + 1, batch.label.max() + 1))
    np.add.at(counts, (rows.ravel(), batch.label), 1)
    return counts.max(axis=1).sum() / len(batch)


@pytest.mark.parametrize(("name", "ceiling"), [("incomplete", 1 / 3), ("xor", 1), ("binding", 0.76)])
def test_each_built_in_task_has_balanced_classes_and_its_ceiling(name, ceiling):
    scenario = load_scenario(name)
    shares = list(class_shares(scenario)["task"].values())
    assert shares == pytest.approx([1 / len(shares)] * len(shares), rel=0.03)
    assert best_accuracy(scenario.pilot("task")) == pytest.approx(ceiling, abs=0.01)
