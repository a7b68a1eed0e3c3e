"""A card's header means to us what it means to Hugging Face's clients, which read it with PyYAML."""

import pytest
import yaml
from huggingface_hub import DatasetCard
from scenarios import small

from elements_gen import Dataset, ElementsError, generate, publish
from elements_gen.dataset.card_files import card_is_edited
from elements_gen.dataset.card_yaml import header_text, read_header

NAMES = ["yes", "no", "on", "Off", "y", "N", "1e3", "1.5e3", "1.5e+3", "1:30", "010", "09", "0o7", "_1", "2020-01-01"]
USERS_HEADER = f"""\
license: other
language: [{", ".join(NAMES)}]
gated: no
license: mit
"""


@pytest.mark.parametrize("name", [*NAMES, "null", "it's: #1", "café"])
def test_a_header_is_written_to_the_letter_as_pyyaml_writes_it(name):
    header = {"pretty_name": name, "names": {name: [name]}, "default": True}
    assert header_text(header) == yaml.safe_dump(header, sort_keys=False)


def test_names_that_look_like_numbers_or_truth_values_stay_text_for_hugging_face(tmp_path):
    domains = {name: {} for name in ("yes", "no", "on", "1e3", "010")}
    generate(small(domains=domains) | {"name": "1:30"}, tmp_path)
    header = DatasetCard.load(tmp_path / "README.md").data
    assert header.pretty_name == "1:30"
    assert [config["config_name"] for config in header.configs] == ["task", *domains]


def test_a_users_header_is_read_as_pyyaml_reads_it():
    assert repr(read_header(USERS_HEADER)) == repr(yaml.safe_load(USERS_HEADER))


def test_a_users_header_keeps_its_meaning_on_the_hub(hub, tmp_path):
    data = generate(small(), tmp_path / "data")
    (data.path / "README.md").write_text(f"---\n{USERS_HEADER}---\n# Our shapes\n")
    publish(data, "lab/shapes")
    published = yaml.safe_load(hub.repos["datasets", "lab/shapes"].files["README.md"].split(b"---\n")[1])
    assert published.items() >= yaml.safe_load(USERS_HEADER).items()


def test_a_header_that_is_no_yaml_is_refused(hub, tmp_path):
    data = generate(small(), tmp_path / "data")
    (data.path / "README.md").write_text("---\nlicense: [mit\n---\n")
    with pytest.raises(ElementsError, match="not a YAML mapping"):
        publish(data, "lab/shapes")


@pytest.mark.parametrize("folder", ["format-1/dataset", "format-2/dataset", "format-2/ingested"])
def test_a_stored_card_is_known_as_ours(root, folder):
    data = Dataset(root / "tests" / "stored" / folder)
    assert not card_is_edited(data.path, data.manifest)
