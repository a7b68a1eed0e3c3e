import json
import re

import datasets
import jsonschema
import numpy as np
import pytest
import yaml
from scenarios import KITE, OWN_GROUPS, XOR, small

from elements_gen import Dataset, ElementsError, contact_sheet, generate, json_schema, load_scenario
from elements_gen.dataset.class_shares import describe_classes

SCALE = {"small": {"size": [0.15, 0.2]}, "large": {"size": [0.28, 0.32]}}
OWN = small(
    shapes={"kite": KITE},
    concepts={"shape": ["square", "triangle", "kite"], "scale": SCALE},
    hidden=["texture"],
    classes=XOR,
)
EVERYTHING = small(
    {"hold_out": [["kite", "small"]], "masks": True},
    shapes={"kite": {"corners": KITE, "phrase": "a paper kite"}},
    concepts={"shape": ["square", "kite"], "size": SCALE, "background": OWN_GROUPS["ground"]}
    | {"count": {"one": {"count": 1, "phrase": "a lone shape"}, "several": {"objects": [2, 3]}}},
    hidden=["texture", "night"],
    classes={"Big Kite": {"shape": "kite", "size": "large"}, "row": {"left_of": {}, "count": 2}, "rest": "Otherwise"},
    class_noise="5%",
    domains={"near": {"sweep": {"probe": ["forall", "exists"]}}},
    labels={"lazy": [{"kind": "forget", "when": {"count": "several", "background": "night"}}]},
    multilabel=[["kite", "large"], {"size": "small", "position": "left"}],
)


@pytest.mark.parametrize("side", [64, 128, 256])
def test_a_task_of_ones_own_is_drawn_and_read_back(side, tmp_path):
    generate(OWN | {"image_size": side}, tmp_path)
    data, manifest = Dataset(tmp_path), json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["concepts"] == ["square", "triangle", "kite", "red", "green", "blue", "small", "large"]
    assert (manifest["classes"], manifest["scenario"]["shapes"]) == (["odd", "even"], {"kite": KITE})
    assert data.vocabulary.group_names == ("shape", "color", "texture", "scale")
    assert data.label_space.groups == [[0, 1, 2], [3, 4, 5], [6, 7]]
    for row in data.table("task", "train", ["objects", "label"]).to_pylist():
        first = row["objects"][0]
        assert row["label"] == ((first["color"] == "red") == (first["shape"] == "triangle"))
        assert (first["body"] > 0.24 * side) == (first["scale"] == "large")
    redrawn, decoded = (np.concatenate(list(data.images("task", "train", redraw=redraw))) for redraw in (True, False))
    assert np.array_equal(redrawn, decoded)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return generate(EVERYTHING, tmp_path_factory.mktemp("everything"))


def test_the_manifest_the_card_and_the_editor_schema_hold_every_new_key(everything):
    jsonschema.validate(EVERYTHING, json_schema())
    on_card = re.search(r"```yaml\n(.*?)```", (everything.path / "README.md").read_text(), re.DOTALL)[1]
    for stored in (yaml.safe_load(on_card), everything.manifest.scenario):
        assert load_scenario(stored).resolved() == load_scenario(EVERYTHING).resolved()
    assert load_scenario(load_scenario(EVERYTHING), seed=5).resolved() == everything.manifest.scenario | {"seed": 5}


def test_the_datasets_library_reads_the_new_columns(everything, tmp_path):
    rows = datasets.load_dataset(str(everything.path), "task", split="train", cache_dir=str(tmp_path))
    assert rows.features["label"].names == ["big kite", "row", "rest"]
    assert len(rows[0]["hidden_concepts"]) == 4
    assert rows[0]["objects"][0]["size_concept"] in SCALE


def test_a_group_may_be_named_like_a_key_of_conditions(everything):
    truth = everything.scenes("task", "train")
    several_at_night = truth.concepts[:, -1] & truth.hidden_concepts[:, -1]
    assert np.array_equal((everything.concepts("task", "train", "lazy") == -1).all(axis=1), several_at_night)
    assert everything.label_space.multilabel_classes[0] == "kite * * large"


def test_own_concepts_have_phrases_subgroups_and_classes_in_every_domain(everything):
    phrases = [everything.label_space.phrases[name] for name in ("kite", "small", "day", "one", "several")]
    assert phrases == ["a paper kite", "a small shape", "a day background", "a lone shape", "2 to 3 shapes"]
    assert set(everything.subgroups("task", "train")) == {"with the background day", "with the background night"}
    assert everything.has_classes("near_2")
    assert not everything.has_exclusive_groups("near_2")
    assert everything.classes("near_2", "train").min() == 0


def test_independent_scenes_have_the_own_groups_without_the_hold_outs(everything):
    batch = everything.independent_scenes(200)
    assert batch.concepts[:, [batch.vocabulary.column("kite"), batch.vocabulary.column("small")]].all(axis=1).any()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"labels": {"a": [{"kind": "flip", "when": ["red", "square"]}]}, "hidden": [], "classes": None}, 1),
        ({"labels": {"a": [{"kind": "forget", "rate": 0}]}}, 2),
        ({"labels": {"a": [{"kind": "flip", "when": {"not": {"count": 0}}}]}}, 2),
        ({"concepts": {"scale": SCALE}}, 2),
        ({"class_noise": 0.1}, 2),
    ],
)
def test_a_manifest_states_the_oldest_format_that_holds_it(settings, expected, tmp_path):
    assert generate(small(**settings), tmp_path).manifest.format == expected


def test_a_group_that_a_file_adds_overrides_its_parents_looks_and_null_removes_it(tmp_path):
    (tmp_path / "sized.yaml").write_text(yaml.safe_dump({"extends": "tiny"} | {"concepts": {"scale": SCALE}}))
    sized = load_scenario({"extends": str(tmp_path / "sized.yaml"), "hidden": "texture", "classes": XOR})
    assert set(sized.sampler("ood", "train")(range(200)).objects["body"][:, 0]) == {10, 11, 12, 13, 18, 19, 20}
    assert sized.domains["ood"].noise == 0.1
    plain = load_scenario({"extends": str(tmp_path / "sized.yaml"), "concepts": {"scale": None}})
    assert len(plain.class_names) == 36
    assert len(load_scenario({"extends": "xor", "classes": None}).class_names) == 36


def test_the_preview_shows_each_classs_share():
    assert describe_classes("tiny").splitlines()[:2] == [
        "task: 36 classes, each 2.8%",
        "near_forall: no classes, since its images mix object types",
    ]
    sheet = np.asarray(contact_sheet(small(classes={"warm": "red", "cold": "otherwise"})))
    bars = (sheet == (0xBF, 0xDB, 0xFE)).all(axis=2).sum(axis=1)
    warm, cold = bars[bars > 0][0], bars[bars > 0][12:].max()
    assert cold / warm == pytest.approx(2, abs=0.05)


def own(**looks):
    return f"concepts:\n  own: {json.dumps(looks)}\n"


SIZES = own(a={"size": 0.1}, b={"size": 0.2})
MANY = {f"c{number}": {"objects": number} for number in range(1, 25)}
REFUSALS = {
    own(a={"size": [0.1, 0.2]}, b={"size": [0.2, 0.3]}): "s.yaml:2: concepts.own lets a look like b",
    own(a={"objects": [1, 2]}, b={"objects": [2, 3]}): "Give them counts that do not overlap",
    own(a={"position": "left", "objects": 1}, b={"position": "top", "objects": 1}): "lets a look like b",
    own(a={"brightness": 0.5}, b={"brightness": 0.52}): "lets a look like b",
    own(a={"brightness": 0.3}, b={}) + "  color: coal\n  texture: solid\npalette: {coal: '#000'}": "lets a look like b",
    own(a={"background": ["#fff", "#000"]}, b={"background": "#030303"}): "lets a look like b",
    own(a={"background": {"gradient": "#000"}}, b={"background": {"color": "#000", "gradient": "#fff"}}): "look like b",
    own(a={"background": {"clutter": 90, "strength": 0.02}}, b={}): "lets a look like b",
    own(a={"background": "#c00"}, b={}): "concepts.own hides red objects",
    own(a={"background": {"photos": "."}}): "cannot define a concept",
    own(a={"size": 0.02}, b={"size": 0.2}): "concepts.own gives objects of 5 px",
    own(a={"objects": 1}, b={"objects": 10}): "concepts.own cannot fit: 10 objects",
    own(a={"noise": 0.1}): "concepts.own.a.noise is not a setting",
    own(a={}, b={}): "gives its concepts no look",
    own(red={"size": 0.2}): "concepts.own.red has a meaning already",
    SIZES + "  other: {a: {objects: 1}}": "concepts.other.a has a meaning already",
    SIZES + "  other: {c: {size: 0.3}}": "s.yaml:3: concepts.other sets size, and so does own",
    SIZES + "domains:\n  big: {size: [0.1875, 0.3125]}": "s.yaml:4: domains.big.size cannot be set",
    SIZES + "domains: {t: {ties: [{when: red, look: {size: 0.3}}]}}": "ties.0.look.size cannot be set",
    SIZES + "domains: {t: {hold_out: [a, red]}}": "is ambiguous",
    SIZES + "domains: {t: {only: {own: red}}}": "names red, which is not in that group",
    own(a={"position": {"x": [0, 0.55]}}, b={"position": "right"})
    + "domains: {m: {mixed: true}}": "regions that overlap",
    own(**MANY)
    + f"  bright: {json.dumps({f'b{n}': {'brightness': 0.2 + n / 10} for n in range(6)})}": "limit is 5,000",
    "concepts: {shapes: [square]}": "concepts.shapes is not a setting. Did you mean shape?",
    "concepts: {any: {a: {size: 0.2}}}": "cannot name a group",
    "concepts: {shape: [star]}": "Define shapes of your own under `shapes`",
    f"shapes: {{circle: {KITE}}}": "s.yaml:1: shapes.circle has a meaning already",
    "hidden: [textures]": "s.yaml:1: hidden names textures, which is no group or concept of this scenario. Did you",
    "hidden: [shape, colour, texture]": "leaves models no concept",
    "hidden: color\nlabels: {a: [{kind: add, concepts: red}]}": "changes only hidden concepts",
    "classes: {a: red, b: green}": "classes in the domain task do not cover every scene, such as one with 4 ×",
    "classes: {a: {count: 4}, b: {count: 2}}\ndomains: {three: {objects: 3}}": "classes in the domain three do not",
    "classes:\n  a: red\n  b: [red, square]\n  c: otherwise": "s.yaml:3: classes.b never occurs",
    "classes: {a: {color: red, left_of: blue}, b: otherwise}": "classes.a never occurs",
    "classes: {a: {above: {color: pink}}, b: otherwise}": "classes.a.above names pink",
    "classes: {a: otherwise}": "needs at least two classes",
    "classes: {'<b>': red, c: otherwise}": "cannot name a class",
}


@pytest.mark.parametrize("text", REFUSALS, ids=list(REFUSALS.values()))
def test_a_task_whose_labels_could_be_false_is_refused_with_its_place_and_cause(text, tmp_path):
    objects = "objects: 2, " if "0.55" in text else ""
    (tmp_path / "s.yaml").write_text(f"{text}\nname: s\ntask: {{{objects}splits: {{train: 10}}}}")
    with pytest.raises(ElementsError, match=re.escape(REFUSALS[text])):
        load_scenario(tmp_path / "s.yaml")
