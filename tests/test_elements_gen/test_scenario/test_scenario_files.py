import json
import re

import jsonschema
import pytest
import yaml
from scenarios import small

from elements_gen import Domain, ElementsError, Scenario, SceneDataset, builtin_scenarios, json_schema, load_scenario

HEAD = "name: s\ntask:\n  splits: {train: 10}\n"


@pytest.fixture
def load(tmp_path):
    def from_text(text, name="s.yaml"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return load_scenario(tmp_path / name)

    return from_text


REFUSALS = {
    HEAD + "domains:\n  dark:\n    backgroud: '#000'": (
        "s.yaml:6: domains.dark.backgroud is not a setting. Did you mean background?"
    ),
    HEAD + "  noise: 0.1\n  noise: 0.2": "s.yaml:5: noise is given twice",
    HEAD + "concepts: {color: [red], colour: [blue]}": "is given twice",
    HEAD + "  background: #282828": 's.yaml:4: YAML reads #282828 as a comment. Put the colour in quotes: "#282828"',
    HEAD + "domains:\n  a: {background: #282828, noise: 0}\n  b: {}": "s.yaml:5: YAML reads #282828 as a comment",
    HEAD + "  background:\n    gradient: #282828": "s.yaml:5: YAML reads #282828 as a comment",
    HEAD + "domains: {default: {}}": "is reserved",
    HEAD + "  objects: 10": "s.yaml:4: task.objects cannot fit",
    HEAD + "  objects: true": "must be a number",
    HEAD + "  objects: 2.5": "task.objects.0 must be a valid integer",
    HEAD + "  noise: .nan": "s.yaml:4: task.noise",
    HEAD + "  noise: 0,1": "must be a number such as",
    HEAD + "  size: [0.3, 0.2]": "has its ends reversed",
    HEAD + "  size: 0.02": "too small to show a shape",
    HEAD + "  hue_drift: 30": "takes red half way to yellow",
    HEAD + "  background: '#c00000'": "s.yaml:4: task.background hides red objects",
    HEAD + "  background: {color: '#00f', gradient: '#fff', strength: 0.9}": "hides blue",
    HEAD + "  ties: [{when: red, look: {background: '#0c0'}}]": "task.ties.0.look.background hides green",
    HEAD + "  rotation: 23": "would turn plus into a cross",
    HEAD + "  rotation: 45\nconcepts: {shape: circle}": "would turn stripes_diagonal into stripes of another direction",
    HEAD + "  texture_scale: 0.1": "makes the texture too fine",
    HEAD + "  texture_contrast: 0.02": "to tell it from solid",
    HEAD + "  blur: 5": "task.blur leaves",
    HEAD + "  color_contrast: 0.02": "be painted like",
    HEAD + "palette: {navy: '#000099'}\nconcepts: {color: [blue, navy]}": "lets blue be painted like navy",
    HEAD + "concepts: {color: [red, orange]}": "Define colours of your own under `palette`",
    HEAD + "  frequencies: {red: 0.7, blue: 0.7}": "cannot hold together",
    HEAD + "  hold_out: [red, square]": "is ambiguous",
    HEAD + "  hold_out: [[sqare, red]]": "Did you mean square?",
    HEAD + "  probe: exists\n  carriers: 5": "cannot exceed",
    HEAD + "domains: {../../out: {}}": "cannot be a name",
    HEAD + "domains: {a: {}, A: {}}": "is given twice",
    HEAD + "domains: {a: {}}\nlabels: {a: []}": "share one namespace",
    HEAD + "domains:\n  a:\n    sweep: {noize: [0, 0.1]}": (
        "s.yaml:5: domains.a_1.noize is not a setting. Did you mean noise?"
    ),
    HEAD + "labels:\n  a:\n    - {kind: flip}\n    - {kind: swap, concepts: [red]}": (
        "s.yaml:7: labels.a.steps.1.concepts must name two"
    ),
    HEAD + "labels: {a: [{kind: add, when: {not: {color: pink}}}]}": "labels.a.steps.0.when.not names pink",
    HEAD + "labels: {a: [{kind: add, when: {background: murky}}]}": "labels.a.steps.0.when.background.0",
    HEAD + "image_size: 100000": "must be less than or equal to 1024",
    HEAD + "  objects: 1000": "less than or equal to 64",
    HEAD + "extends: s.yaml": "goes round in a circle",
    HEAD + "extends: qiuck": "Did you mean quick?",
    HEAD + "domains:\n" + "".join(f"  d{n}: {{}}\n" for n in range(201)): "limit of 200",
    HEAD + "#" * 1_100_000: "limit of 1 MB",
    HEAD + "x: " + "[" * 5000: "limit of 24 levels",
    HEAD + "x: &x [*x]": "stands inside what it refers to",
    "a: &a [1, 1, 1, 1, 1, 1, 1, 1]\n"
    + "".join(
        f"{b}: &{b} [{', '.join(['*' + a] * 8)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
    ): "50,000 values",
    "name: !!python/object/apply:os.getcwd []": "not valid YAML",
    "name: s\ntask: {splits: {train: 1e12}}": "less than or equal to 20000000",
    "name: s\ntask: {splits: {my-test: 5}}": "cannot name a split",
    "name: s\ntask: {objects: 2}": "task.splits is required",
    "": "must hold `key: value` pairs",
    HEAD.encode("utf-16"): "not UTF-8",
}


@pytest.mark.parametrize("text", REFUSALS, ids=list(REFUSALS.values()))
def test_a_bad_file_is_refused_with_its_place_and_cause(load, text):
    with pytest.raises(ElementsError, match=re.escape(REFUSALS[text])):
        load(text)


def test_files_mean_what_people_mean_by_them(load):
    clean = "name: s\nconcepts: {color: [red, blue]}\ntask: {splits: {train: 10000}, color_contrast: 0.5}\n"
    clean += "domains: {ood: {probe: exists}}\nlabels: {a: [{kind: flip, rate: 0.147, when: {color: red}}]}\n"
    typed = "\ufeffName: s\r\nConcepts: {Colour: [RED, Blue]}\r\nTask: {Splits: {Train: 1e4}, colour-contrast: 50%}\r\n"
    typed += "Domains: {OOD: {Probe: Exists}}\r\nLabels: {A: [{Kind: FLIP, Rate: 14.7%, When: {Colour: Red}}]}\r\n"
    assert load(typed).resolved() == load(clean).resolved()


def test_extends_overrides_setting_by_setting(load):
    load(
        "extends: quick\nname: base\ntask: {objects: 3}\ndomains: {near_forall: null, ood: {noise: 0.05}}", "base.yaml"
    )
    scenario = load("extends: base.yaml\nname: mine\nlabels: {random25: [{kind: drop}]}")
    assert list(scenario.domains) == ["near_exists", "ood"]
    assert scenario.image_size == 128
    assert (scenario.domains["ood"].noise, scenario.domains["ood"].size) == (0.05, (0.5, 0.8))
    assert scenario.domains["near_exists"].objects == (3, 3)
    assert scenario.labels["random25"].steps[0].kind == "drop"


def test_a_scenario_built_in_code_equals_its_file(load):
    built = Scenario(name="s", task=Domain(splits={"train": 10}, objects=2), domains={"dark": {"background": "black"}})
    assert built.resolved() == load(HEAD + "  objects: 2\ndomains: {dark: {background: '#000'}}").resolved()


def test_a_colour_of_ones_own_is_painted_as_given():
    concepts = {"color": ["orange"], "texture": "solid"}
    image = SceneDataset(small({"brightness": 1}, palette={"orange": "#ff8001"}, concepts=concepts))[0]["image"]
    assert {tuple(pixel) for pixel in image.reshape(-1, 3).tolist()} == {(255, 255, 255), (255, 128, 1)}


@pytest.mark.parametrize("name", builtin_scenarios())
def test_each_built_in_fits_the_json_schema_and_survives_being_resolved(name):
    jsonschema.validate(yaml.safe_load(builtin_scenarios()[name].read_text()), json_schema())
    scenario = load_scenario(name)
    assert load_scenario(json.loads(json.dumps(scenario.resolved()))).resolved() == scenario.resolved()
    assert load_scenario(scenario, seed=5).resolved() == scenario.resolved() | {"seed": 5}


def test_the_shipped_schema_is_current_and_rejects_a_misspelling(root):
    assert json.loads((root / "elements_gen" / "specs" / "scenario.schema.json").read_text()) == json_schema()
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(small({"backgroud": "#000"}), json_schema())
