import pytest
import yaml

from elements_gen import generate

GROUPS = ("shape", "color", "texture")


def check_against_the_original_definition(path, out):
    params = yaml.safe_load(path.read_text())["dataset"]["params"]
    data = generate(path, out)
    allowed, types = params["allowed"], set()
    assert data.manifest.concepts == allowed["shapes"] + allowed["colors"] + allowed["textures"]
    assert len(data.manifest.multilabel_classes) == len(params["class_configs"])
    for row in data.table("task", "test", ["objects", "multilabel"]).to_pylist():
        types |= {tuple(drawn[group] for group in GROUPS) for drawn in row["objects"]}
        assert row["multilabel"] == [
            any(
                all(config[group] in (None, drawn[group]) for group in GROUPS)
                and ("loc" not in config or drawn["x"] + drawn["size"] <= data.image_size / 2)
                for drawn in row["objects"]
            )
            for config in params["class_configs"]
        ]
    assert types <= set(map(tuple, params.get("allowed_combinations", types)))
    return data, types


@pytest.mark.parametrize(
    ("name", "classes", "kinds"), [("simple_dataset", 69, 36), ("simple_red_objects_are_triangles_dataset", 57, 27)]
)
def test_the_originals_configs(root, tmp_path, name, classes, kinds):
    path = root.parent / "shared" / "upstream" / f"{name}.yaml"
    if not path.exists():
        pytest.skip("the original project's configs are not beside this checkout")
    data, types = check_against_the_original_definition(path, tmp_path)
    assert (len(data.manifest.multilabel_classes), len(types), data.split("task", "train").rows) == (
        classes,
        kinds,
        5000,
    )


def test_a_config_in_the_originals_format(tmp_path):
    params = {
        "allowed": {"shapes": ["cross", "circle"], "colors": ["cyan", "red"], "textures": ["solid"]},
        "allowed_combinations": [["cross", "red", "solid"], ["circle", "cyan", "solid"]],
        "class_configs": [
            {"shape": "cross", "color": None, "texture": None, "loc": "left"},
            dict.fromkeys(GROUPS) | {"color": "cyan"},
        ],
        "dataset_kwargs": {
            "n": 300,
            "img_size": 64,
            "element_n": 2,
            "element_size": 16,
            "element_size_delta": 4,
            "element_seed": 1,
            "loc_seed": 2,
        },
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"dataset": {"params": params, "target": "never.imported"}}))
    data, types = check_against_the_original_definition(tmp_path / "config.yaml", tmp_path / "out")
    assert len(types) == 2
    assert data.manifest.multilabel_classes == ["cross * * x=0-0.5 y=0-1", "* cyan *"]
