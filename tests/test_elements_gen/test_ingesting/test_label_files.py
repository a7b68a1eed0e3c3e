"""Labels as people write and export them give the right values, or a refusal that names the cause."""

import gzip
import json

import datasets
import numpy as np
import pandas as pd
import pytest
from own_images import picture, save_pictures

from elements_gen import ElementsError, ingest
from elements_gen.ingesting.from_table import Roles
from elements_gen.ingesting.image_files import find_files
from elements_gen.ingesting.sources import read_source
from elements_gen.tables import limits, rows, text_files
from elements_gen.tables.label_lists import parse_separators

LISTS = [["crack"], ["rust", "crack"], ["dent"], ["crack", "dent", "rust"], ["rust"], ["dent", "rust"]]
TRUTH = {"crack": [1, 1, 0, 1, 0, 0], "dent": [0, 0, 1, 1, 0, 1], "rust": [0, 1, 0, 1, 1, 1]}
FILES = [f"part{row % 2}/{row}.png" for row in range(6)]


def by_name(annotations):
    return dict(zip(annotations.concepts.names, annotations.concepts.values.T.tolist(), strict=True))


@pytest.fixture(params=["csv", "jsonl", "frame"])
def read(request, tmp_path):
    """The annotations of one column, which passes through a file or stays a data frame."""

    def run(cells, heading="findings", **roles):
        table = frame = pd.DataFrame({heading: cells, "lit": np.arange(len(cells)) % 2})
        if request.param == "csv":
            frame.to_csv(table := tmp_path / "labels.csv", index=False)
        elif request.param == "jsonl":
            frame.to_json(table := tmp_path / "labels.jsonl", orient="records", lines=True)
        if "classes" not in roles:
            roles["concepts"] = [heading]
        return read_source(None, np.zeros((len(cells), 1)), table, Roles(**roles), {}, None)[1]

    return run


@pytest.fixture
def from_file(photos):
    def run(path, **roles):
        originals, annotations = read_source(photos, None, path, Roles(**roles), {}, None)
        assert originals.files == FILES
        return by_name(annotations)

    return run


FORMS = {sign: sign.join for sign in ("|", " | ", ";", ", ", ",", "/", "+", " & ", " and ", "\n")} | {
    "list": list,
    "array": np.array,
    "json": json.dumps,
    "python": str,
    "tuple": lambda labels: str(tuple(labels)),
    "numpy": lambda labels: str(np.array(labels)),
    "numpy strings": lambda labels: str(list(np.array(labels))),
    "r": lambda labels: f"c({json.dumps(labels)[1:-1]})" if len(labels) > 1 else labels[0],
    "bare": lambda labels: f"[{', '.join(labels)}]",
    "words among lists": lambda labels: labels if len(labels) > 1 else labels[0],
    "choices": lambda labels: json.dumps({"choices": labels}) if len(labels) > 1 else labels[0],
    "boxes": lambda labels: json.dumps([{"x": 1.5, "rectanglelabels": [label]} for label in labels * 2]),
    "objects": lambda labels: {"bbox": [[0.5, 1.0]] * len(labels), "categories": labels},
}


@pytest.mark.parametrize("form", FORMS)
def test_several_labels_in_a_cell_are_free_concepts(read, form):
    found = read([FORMS[form](labels) for labels in LISTS])
    assert by_name(found) == TRUTH
    assert (found.concepts.groups, found.classes.names) == ({}, [])


def test_a_semicolon_between_words_that_never_stand_alone_is_a_question(read):
    with pytest.raises(ElementsError, match="one word or several labels"):
        read(["crack;rust", "dent;mould", "scratch"] * 2)


def test_lists_in_parquet_are_free_concepts_even_under_the_heading_of_a_class(from_file, tmp_path, monkeypatch):
    pd.DataFrame({"file": FILES, "labels": LISTS}).to_parquet(path := tmp_path / "labels.parquet")
    assert from_file(path) == TRUTH
    monkeypatch.setattr(limits, "MAX_LIST_BYTES", 50)
    with pytest.raises(ElementsError, match=r"labels.* past the limit"):
        from_file(path)


def test_a_table_of_words_alone_may_have_an_index_and_must_have_a_header(from_file, tmp_path):
    frame = pd.DataFrame({"photo": FILES, "findings": list(map("|".join, LISTS))})
    frame.to_csv(path := tmp_path / "labels.csv")
    assert from_file(path) == TRUTH
    frame.to_csv(path, header=False, index=False)
    with pytest.raises(ElementsError, match="has no header"):
        from_file(path)


@pytest.mark.parametrize("sign, separator", [("|", ","), (";", ","), (",", ";"), (", ", "\t")])
def test_the_sign_between_labels_is_not_taken_for_that_between_columns(from_file, tmp_path, sign, separator):
    cells = [sign.join(labels) for labels in (["a", "b", "c"], ["d", "c", "a"], ["b", "d", "a"])] * 2
    frame = pd.DataFrame({"file": FILES, "findings": cells, "note": "seen by me, on day 1"})
    frame.to_csv(path := tmp_path / "labels.csv", sep=separator, index=False)
    assert from_file(path, concepts=["findings"])["c"] == [1, 1, 0] * 2


def test_a_sequence_of_class_labels_goes_by_its_names():
    features = {"image": datasets.Image(), "tags": datasets.Sequence(datasets.ClassLabel(names=["rust", "crack"]))}
    columns = {"image": [picture(0)] * 5, "tags": [[0], [0, 1], [], None, [-1]]}
    data = datasets.Dataset.from_dict(columns, datasets.Features(features))
    found = read_source(data, None, None, Roles(), {}, None)[1]
    assert by_name(found) == {"crack": [0, 1, 0, -1, -1], "rust": [1, 1, 0, -1, -1]}


def test_a_label_is_the_same_in_any_case_and_keeps_a_sign_in_brackets(read):
    cells = ["Rust (red, deep), crack", "crack", "CRACK,", "Rust (red, deep)"]
    assert by_name(read(cells)) == {"crack": [1, 1, 1, 0], "Rust (red, deep)": [1, 0, 0, 1]}


def test_a_word_among_lists_is_one_label(read):
    assert read(["black/white", "black", ["black", "red"]]).concepts.names == ["black", "black/white", "red"]


def test_numbers_may_stand_for_labels(read):
    assert by_name(read([[2], [10, 2], []])) == {"findings=2": [1, 1, 0], "findings=10": [0, 1, 0]}


@pytest.mark.parametrize(
    "words",
    [
        ["black/white", "red", "n/a"],
        ["Smith, J.", "Li, K."],
        ["dark red", "red", "[odd]"],
        ["0-5", "5-9", "9-12", "12-20"],
    ],
)
def test_words_that_merely_hold_a_sign_stay_a_group(read, words):
    group = read(words * 2).concepts.groups["findings"]
    assert {name.removeprefix("findings=") for name in group} == set(words) - {"n/a"}


@pytest.mark.parametrize(
    "words, sign, parts",
    [
        (["black/white", "black", "white"], "/", 2),
        (["Smith, J.", "Smith, K.", "Li, J."], ",", 4),
        (["crack rust", "crack", "rust"], " ", 2),
    ],
)
def test_a_doubtful_sign_is_refused_until_it_is_settled(read, words, sign, parts):
    with pytest.raises(ElementsError, match=f"{words[0]}' in row 1.*findings={sign}.*findings=none"):
        read(words * 2)
    assert len(read(words * 2, separators=parse_separators([f"Findings={sign}"])).concepts.names) == parts
    assert set(read(words * 2, separators={"findings": "none"}).concepts.groups["findings"]) == set(words)


@pytest.mark.parametrize(
    "cells, words",
    [
        (["crack|rust", "crack;dent", "dent"], "Use one sign"),
        (["crack|No Finding", "rust"], "can be no label"),
        ([[0, 1, 0], [1, 1, 0]], "rows of numbers"),
        (["[0 1 0]", "[1 1 0]"], "rows of numbers"),
        ([[0.5], [0.25, 1.0]], "rows of numbers"),
        ([{"crack": 1}, {"crack": 0}], "no list of labels"),
        (['["crack"]', '["crack", "ru'], "without an end"),
    ],
)
def test_what_is_no_list_of_labels_is_refused(read, cells, words):
    with pytest.raises(ElementsError, match=words):
        read(cells * 2)


@pytest.mark.parametrize("nothing", ["No Finding", "[]", "none"])
def test_a_blank_is_unknown_where_other_cells_say_that_there_is_no_label(read, nothing):
    assert by_name(read(["a|b", nothing, None, "?"])) == {"a": [1, 0, -1, -1], "b": [1, 0, -1, -1]}


@pytest.mark.parametrize("tick", [1, "x", "yes", "TRUE", "✓", "crack", "crack|rust"])
def test_positives_and_blanks_are_refused_until_the_blank_is_explained(read, tick):
    cells = [tick, None, "?", tick]
    with pytest.raises(ElementsError, match=r"crack holds.*--blank absent"):
        read(cells, "crack")
    assert by_name(read(cells, "crack", blank="absent"))["crack"] == [1, 0, -1, 1]
    assert by_name(read(cells, "crack", blank="unknown"))["crack"] == [1, -1, -1, 1]


def test_a_blank_may_be_absent_while_minus_one_is_unknown(read):
    cells = [1, 0, -1, None]
    assert by_name(read(cells, blank="absent", unknown="-1")) == {"findings": [1, 0, -1, 0]}
    with pytest.raises(ElementsError, match="both -1 and 0"):
        read([1, -1, None], blank="absent")


def test_a_mark_of_an_unknown_label_is_never_absent(read):
    with pytest.raises(ElementsError, match="no negatives, since 'NA' in row 2"):
        read(["1", "NA", "1"], blank="absent")


def test_a_mark_stays_apart_from_a_blank_in_every_block_of_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "_BLOCK_CHARACTERS", 20)
    monkeypatch.setattr(rows, "_HEAD_ROWS", 4)
    (path := tmp_path / "labels.csv").write_text("a,b,c\n" + "NA,?,0\n,,1\n" * 10 + "1,x,0\n")
    found = by_name(read_source(None, np.zeros((21, 1)), path, Roles(blank="absent"), {}, None)[1])
    assert found["a"] == found["b"] == [-1, 0] * 10 + [1]


def test_an_array_of_ones_and_nan_needs_the_blank_explained_too(tmp_path):
    options = {"activations": np.eye(60), "out": tmp_path, "concepts": [[1], [np.nan]] * 30}
    with pytest.raises(ElementsError, match="only positives and NaN"):
        ingest(**options)
    with pytest.raises(ElementsError, match="absent or unknown, not no"):
        ingest(**options, blank="no")
    assert set(ingest(**options, blank="absent").concepts("task", "train").flat) == {0, 1}


@pytest.mark.parametrize("letters", ["FN", "NT", "FNT", "TY"])
def test_letters_of_no_one_pair_are_words(read, letters):
    assert read(list(letters) * 4).concepts.names == [f"findings={letter}" for letter in letters]
    assert read(list(letters) * 4, classes="findings").classes.names == list(letters)


def test_a_letter_that_marks_the_unknown_takes_no_other_with_it(read):
    assert by_name(read(["T", "F", "N"], unknown="N")) == {"findings": [1, 0, -1]}


@pytest.mark.parametrize(
    "yes, no, typo", [("yes", "no", "noo"), ("Y", "N", "M"), ("Y", "N", "T"), ("1", "0", "11"), ("yes", "yes", "yse")]
)
def test_one_typo_is_refused_by_name_and_row(read, yes, no, typo):
    with pytest.raises(ElementsError, match=rf"findings holds.*'{typo}' in row 21"):
        read([yes, no] * 10 + [typo])


def test_one_typo_among_ticks_and_blanks_is_refused(read):
    with pytest.raises(ElementsError, match="'xx' in row 21"):
        read(["x", None] * 10 + ["xx"])


def test_one_typo_makes_no_class(read):
    with pytest.raises(ElementsError, match="'noo' in row 21"):
        read(["yes", "no"] * 10 + ["noo"], classes="findings")


@pytest.mark.parametrize("cells", [["yes", "no", "maybe"] * 3, ["no"] * 20 + ["mild", "severe"]])
def test_yes_or_no_may_be_one_word_of_a_group(read, cells):
    assert len(read(cells).concepts.groups["findings"]) == 3


RECORDS = [{"file_name": file, "findings": labels} for file, labels in zip(FILES, LISTS, strict=True)]
LINES = "\n".join(map(json.dumps, RECORDS))
COCO = {
    "images": [{"id": 50 - row, "file_name": f"{row}.png", "width": 12} for row in range(6)],
    "categories": [{"id": 7, "name": "rust"}, {"id": 1, "name": "crack"}, {"id": 3, "name": "dent"}],
    "annotations": [
        {"id": 0, "image_id": 50 - row, "category_id": {"rust": 7, "crack": 1, "dent": 3}[label]}
        for row, labels in enumerate(LISTS)
        for label in labels * 2
    ],
}
PANOPTIC = [{"image_id": found["image_id"], "segments_info": [found]} for found in COCO["annotations"]]
JSON_FILES = {
    "metadata.jsonl": LINES,
    "windows.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines.json": LINES,
    "packed.jsonl.gz": LINES,
    "list.json": json.dumps(RECORDS, indent=2),
    "coco.json": json.dumps(COCO),
    "panoptic.json": json.dumps(COCO | {"annotations": PANOPTIC}),
}


@pytest.mark.parametrize("name", JSON_FILES)
def test_json_is_a_table(from_file, tmp_path, name):
    content = JSON_FILES[name].encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert from_file(tmp_path / name) == TRUTH


def test_an_image_without_objects_has_no_category(from_file, tmp_path):
    (path := tmp_path / "coco.json").write_text(json.dumps(COCO | {"annotations": COCO["annotations"][:1]}))
    assert from_file(path, concepts=["crack"]) == {"crack": [1, 0, 0, 0, 0, 0]}


@pytest.mark.parametrize(
    "text, words",
    [
        (LINES[:-3], "not valid JSON.*line 6"),
        ('{"a": 1, "a": 0}\n' * 2, "has a twice"),
        (pd.DataFrame(RECORDS).to_json(), 'orient="records"'),
        (json.dumps([{"data": {}, "annotations": []}]), "as CSV or JSON-MIN"),
        (json.dumps(COCO | {"annotations": []}), "no annotations"),
        (json.dumps(COCO | {"annotations": [{"image_id": 50, "caption": "rust"}]}), "annotations.0.category_id"),
        (json.dumps(COCO | {"categories": COCO["categories"][1:]}), "category 7"),
        (json.dumps(COCO).replace('"rust"', '""'), "categories.0.name"),
        (json.dumps(COCO).replace("rust", "rust\\u0000"), "control code"),
        (json.dumps(COCO | {"images": COCO["images"] * 2}), "one id to two images"),
    ],
    ids=range(10),
)
def test_other_json_is_refused(from_file, tmp_path, text, words):
    (path := tmp_path / "labels.json").write_text(text)
    with pytest.raises(ElementsError, match=words):
        from_file(path)


def test_an_export_of_label_studio_needs_no_option(from_file, tmp_path):
    export = pd.DataFrame({"annotation_id": range(6), "annotator": 1, "created_at": "2025-01-02T10:00:00Z"}).assign(
        findings=[FORMS["choices"](labels) for labels in LISTS],
        id=range(11, 17),
        image=[f"/data/upload/1/0a1b2c3{row}-{row}.png" for row in range(6)],
        lead_time=2.5,
        updated_at="2025-01-02T10:00:00Z",
    )
    export.to_csv(path := tmp_path / "project.csv", index=False)
    assert from_file(path) == TRUTH
    export.assign(was_cancelled=export.id == 13).to_csv(path, index=False)
    with pytest.raises(ElementsError, match=r"skipped.*row 3"):
        from_file(path)


@pytest.fixture
def folder(tmp_path):
    save_pictures(tmp_path / "pets", ["cat/1.png", "dog/1.png", "dog/my rex.png"])
    return tmp_path / "pets"


@pytest.mark.parametrize(
    "name, file",
    [
        ("/home/ann/pets/cat/1.png", "cat/1.png"),
        ("C:\\Users\\Ann\\DOG\\1.PNG", "dog/1.png"),
        ("\\\\server\\share\\my rex.png", "dog/my rex.png"),
        ("https://example.org/a/my%20rex.png?size=2#top", "dog/my rex.png"),
        ("s3://bucket/dog/1.png", "dog/1.png"),
        ("/data/local-files/?d=pets%2Fcat%2F1.png", "cat/1.png"),
        ("/data/upload/3/9f8e7d6c-my rex.png", "dog/my rex.png"),
        ("my rex.png", "dog/my rex.png"),
    ],
)
def test_a_path_from_another_machine_finds_its_file(folder, name, file):
    assert find_files(folder, [name], "labels.csv") == [file]


@pytest.mark.parametrize(
    "names, words",
    [
        (["/home/ann/1.png"], "could be cat/1.png, dog/1.png"),
        (["/home/ann/cat/my rex.png"], "missing"),
        (["bird/my rex.png"], "missing"),
        (["/a/my rex.png", "/b/my rex.png"], "repeated, in rows 1 and 2"),
    ],
)
def test_a_path_never_takes_a_namesake_that_may_be_another_image(folder, names, words):
    with pytest.raises(ElementsError, match=words):
        find_files(folder, names, "labels.csv")


def test_no_foreign_path_leads_outside_the_folder(folder, tmp_path):
    save_pictures(tmp_path, ["my rex.png"])
    (folder / "link.png").symlink_to(tmp_path / "my rex.png")
    for name in (str(tmp_path / "my rex.png"), "/home/ann/link.png"):
        with pytest.raises(ElementsError, match="leads outside"):
            find_files(folder, [name], "labels.csv")
