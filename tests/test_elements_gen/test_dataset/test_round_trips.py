"""Whatever the generator writes, it reads back as it was."""

import json
import random
import re

import numpy as np
import pytest
from huggingface_hub import DatasetCard
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scenarios import small

from elements_gen import Dataset, ElementsError, generate, load_scenario
from elements_gen.common.files import write_text
from elements_gen.common.yaml_files import read_document
from elements_gen.common.yaml_writing import yaml_text
from elements_gen.dataset.added_labels import write_added_labels

AWKWARD = ["a, #abcdef", "a,#abc", '\\": #123456', "it's", "1e4", "0x1f", "1_0", "no", "null", "~", "<<", "=", "12:30"]
AWKWARD += [
    "2020-01-01",
    "- ",
    "? ",
    ": ",
    "---",
    "\n",
    "\r",
    "\t",
    "\x85",
    "\u2028",
    "\ufeff",
    " ",
    "*a",
    "[",
    "```",
    "é",
]
letters = st.one_of(st.sampled_from(AWKWARD), st.characters(), st.sampled_from(["a red kind of thing ", "x" * 130]))
texts = st.lists(letters, max_size=6).map("".join)
scalars = st.one_of(texts, st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False))
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=12)
mappings = st.dictionaries(texts, values, max_size=4)


@pytest.fixture(scope="module")
def through_a_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "written.yaml"

    def read_back(text):
        write_text(path, text)
        return read_document(path).data

    return read_back


@settings(max_examples=60)
@given(data=mappings)
@example(data={text: [text, {text: text}] for text in AWKWARD})
@example(data={"\U0010ffff" * 110: "\ud800"})
def test_yaml_of_any_keys_and_values(through_a_file, data):
    assert repr(through_a_file(yaml_text(data))) == repr(data)


def test_aliases_in_any_order(through_a_file, tiny):
    names = tiny.manifest.concepts
    for order in range(20):
        aliases = {f"a {name} kind of thing": name for name in random.Random(order).sample(names, len(names))}
        assert through_a_file(yaml_text({"aliases": aliases})) == {"aliases": aliases}


def test_one_list_in_more_places_than_a_file_may_have_aliases(through_a_file):
    data = {"columns": [["red"]] * 300}
    assert through_a_file(yaml_text(data)) == data


def test_what_is_too_large_to_read_is_not_written():
    with pytest.raises(ElementsError, match="larger than the limit"):
        yaml_text({"name": "x" * 1_100_000})


def test_a_bare_colour_is_still_caught_after_quoted_text(through_a_file):
    with pytest.raises(ElementsError, match=":3: YAML reads #282828 as a comment"):
        through_a_file("name: \"a,\n  b, #abcdef\"\nit's: #282828 'dark'\n")


names = st.sampled_from(["dark", "1e4", "no", "null", "1_0", "2020-01-01", "0x1f", "007"])
shares = st.floats(0, 0.08)
backgrounds = st.sampled_from(["#000", "white", {"color": ["#111", "#eee"]}, {"gradient": "#999", "clutter": 2}])
ties = st.lists(
    st.fixed_dictionaries({"when": st.just("red"), "look": st.fixed_dictionaries({"noise": shares})}), max_size=1
)
looks = {
    "noise": shares,
    "background": backgrounds,
    "rotation": st.integers(0, 20),
    "masks": st.booleans(),
    "ties": ties,
    "hold_out": st.sampled_from([[], ["red square"]]),
}
steps = st.lists(st.fixed_dictionaries({"kind": st.just("flip"), "rate": shares}), min_size=1, max_size=2)
scenarios = st.fixed_dictionaries(
    {
        "name": texts.map(lambda text: re.sub(r"[\x00-\x1f\ud800-\udfff]", "", text)[:100] or "unnamed"),
        "description": texts.map(lambda text: re.sub(r"[\ud800-\udfff]", "", text)),
        "seed": st.integers(0, 2**128 - 1),
        "image_size": st.just(64),
        "task": st.fixed_dictionaries({"splits": st.just({"train": 3})}, optional=looks),
        "domains": st.dictionaries(names, st.fixed_dictionaries({}, optional=looks), max_size=2),
        "labels": st.dictionaries(st.sampled_from(["noisy", "1e3", "yes"]), steps, max_size=2),
    },
    optional={"multilabel": st.just(["red"]), "palette": st.just({"1e5": "#123456"})},
)


@settings(max_examples=12)
@given(source=scenarios)
def test_a_scenario_comes_back_from_its_card_and_its_manifest(through_a_file, tmp_path_factory, source):
    try:
        scenario = load_scenario(source)
    except ElementsError:
        assume(False)
    folder = tmp_path_factory.mktemp("data")
    written = generate(scenario, folder).manifest
    assert written.scenario == scenario.resolved()

    card = (folder / "README.md").read_text(encoding="utf-8")
    block = re.search(r"\n## Scenario\n\n(`{3,})yaml\n(.*\n)\1\n", card, re.DOTALL)[2]
    assert load_scenario(through_a_file(block)).resolved() == scenario.resolved()
    header = DatasetCard(card).data
    assert header.pretty_name == scenario.name
    assert [config["config_name"] for config in header.configs] == list(scenario.all_domains)

    unsealed = written.model_dump(exclude={"seal"})
    write_text(folder / "manifest.json", json.dumps(unsealed))
    assert Dataset(folder).manifest.model_dump(exclude={"seal"}) == unsealed


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return generate(small(), tmp_path_factory.mktemp("labelled"))


@settings(max_examples=15)
@given(rows=st.lists(st.integers(0, 39), min_size=1, max_size=5, unique=True), source=mappings, more=st.data())
def test_an_added_label_set(data, rows, source, more):
    shape = (len(rows), len(data.manifest.concepts))
    labels, scores = more.draw(arrays(bool, shape)), more.draw(arrays(np.float32, shape))
    ids = data.table("task", "train", ["id"])["id"].take(rows).to_pylist()
    write_added_labels(data.path / "labels" / "added", data.manifest, ids, labels, scores, source)
    expected = np.full((40, shape[1]), -1)
    expected[rows] = labels
    assert np.array_equal(data.concepts("task", "train", "added"), expected)
    assert np.array_equal(data.added_labels["added"].scores(ids), scores, equal_nan=True)
    assert data.added_labels["added"].record.source == source
