"""Files as people save them give the table that a clean one gives, or a message that names the cause."""

import gzip
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from elements_gen import ElementsError
from elements_gen.tables import limits, rows, text_files
from elements_gen.tables.names import plain_name
from evaluator.submissions.table_files import frame_table, read_table
from evaluator.submissions.tables import Table

ROWS = 120
IDS = [f"{row + 1:06d}.jpg" for row in range(ROWS)]
VALUES = np.random.default_rng(0).integers(0, 2, (ROWS, 2))
LABELS = pd.DataFrame(VALUES, pd.Index(IDS, name="id"), ["wing", "beak"])
CLEAN = LABELS.to_csv()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that these small tables take several blocks."""
    monkeypatch.setattr(rows, "_BLOCK_CELLS", 100)
    monkeypatch.setattr(text_files, "_BLOCK_CHARACTERS", 500)


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_table(tmp_path / "table.csv", needs_ids=False, **options)

    return read_text


def content(table):
    return table.ids, table.columns, table.as_labels().values.tolist()


EXPECTED = (IDS, ["wing", "beak"], VALUES.tolist())
CELEBA_ROWS = [f"{name} {2 * wing - 1:2d} {2 * beak - 1:2d}" for name, wing, beak in LABELS.itertuples()]
TEXTS = {
    "clean": CLEAN,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "Y and N": LABELS.map("NY".__getitem__).to_csv(),
    "T and F": LABELS.map("ft".__getitem__).to_csv(sep="|"),
    "-1 and +1": LABELS.map(["-1", "+1"].__getitem__).to_csv(),
    "CelebA": "\r\n".join([str(ROWS), "wing beak ", *CELEBA_ROWS, ""]),
    "NumPy's savetxt": "# " + LABELS.to_csv(sep=" ", float_format="%.18e"),
    "decimal commas": LABELS.astype(float).to_csv(sep=";", decimal=","),
    "a space after each comma": CLEAN.replace(",", ", "),
    "a separator after each row": CLEAN.replace("\n", ",\n"),
    "a separator after each row but the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "padded titles": "Birds,,\nfile,birds.csv,\nRows,120,\n,,\n" + CLEAN + ",,\n",
    "groups above the header": ",parts,parts\n" + CLEAN,
    "empty rows far down": CLEAN.replace("000100", ",,\n\n000100"),
    "remarks over two lines": LABELS.assign(note=[""] * 90 + ['a "big",\nbird'] * 30).to_csv(),
    "image_id": LABELS.to_csv(index_label="image_id"),
    "ids as the index": LABELS.rename_axis(None).to_csv(),
    "an index that starts anew": LABELS.reset_index().rename(index=lambda row: row % 40).reset_index().to_csv(),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_gives_the_clean_table(read, form):
    assert content(read(TEXTS[form])) == EXPECTED


def in_a_corner(path):
    with pd.ExcelWriter(path) as writer:
        pd.Series(["Labels of birds", "Checked twice"]).to_excel(
            writer, sheet_name="Read me", index=False, header=False
        )
        LABELS.to_excel(writer, startrow=3, startcol=2)


FILES = {
    "labels [*] a=b's.CSV.GZ": lambda path: path.write_bytes(gzip.compress(CLEAN.encode())),
    "labels.xlsx": LABELS.astype(bool).to_excel,
    "corner.xlsx": in_a_corner,
    "labels.parquet": LABELS.map("NY".__getitem__).astype("category").to_parquet,
    "columns.npz": lambda path: np.savez(path, id=IDS, wing=VALUES[:, 0], beak=VALUES[:, 1]),
    "matrix.npz": lambda path: np.savez_compressed(path, labels=VALUES, ids=IDS, concepts=["wing", "beak"]),
    "matrix.pt": lambda path: torch.save(
        {"labels": torch.tensor(VALUES).bfloat16(), "files": IDS, "columns": ["wing", "beak"], "epoch": 3}, path
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_other_formats_give_the_clean_table(tmp_path, name):
    FILES[name](tmp_path / name)
    assert content(read_table(tmp_path / name)) == EXPECTED


@pytest.mark.parametrize("name", ["x", "y", "index", "file", "path", "image", "wing tip", "a;b"])
def test_a_concept_may_have_any_name(read, name):
    labels = LABELS.rename(columns={"wing": name})
    assert content(read(labels.to_csv())) == (IDS, [name, "beak"], VALUES.tolist())
    assert content(read(labels.to_csv(index=False))) == (None, [name, "beak"], VALUES.tolist())
    assert content(read(labels[[name]].to_csv(index=False))) == (None, [name], VALUES[:, :1].tolist())


@pytest.mark.parametrize("form", ["{}.0", "{:.18e}"])
def test_ids_written_as_floats_are_whole_numbers(read, form):
    numbers = range(100_001, 100_001 + ROWS)
    table = read(LABELS.set_axis(map(form.format, numbers)).to_csv(index_label="image_id"))
    assert table.ids == list(map(str, numbers))


def test_no_number_is_rounded_however_late_the_first_fraction_comes(read):
    scores = pd.DataFrame({"x": np.linspace(0.1, 0.7, ROWS), "red": [1.0] * 100 + [0.1] * 20}, IDS)
    assert read(scores.to_csv()).values.tolist() == scores.to_numpy().tolist()
    assert read(scores[:100].to_csv()).values.tolist() == scores[:100].to_numpy().tolist()


def test_a_title_above_two_columns_is_no_header(read):
    assert content(read("My labels\n" + LABELS.to_csv(index=False))) == (None, *EXPECTED[1:])


def test_composed_and_decomposed_accents_are_one_name():
    assert plain_name("Cafe\u0301.jpg") == plain_name("caf\u00e9.jpg")


def test_a_named_id_column_settles_a_doubt(read):
    frame = LABELS.reset_index(names="photo").assign(id=range(ROWS))
    assert content(read(frame.to_csv(), id_column="Photo")) == EXPECTED
    assert content(frame_table(frame, id_column="photo")) == EXPECTED


REFUSED = {
    "has no header: its first row is 000001.jpg": LABELS.to_csv(header=False),
    "has no header: its first row is [01], [01]": LABELS.to_csv(header=False, index=False),
    "has no header: its first row is [YN]": LABELS.map("NY".__getitem__).to_csv(header=False, index=False),
    "holds a NUL byte": CLEAN.replace("wing", "wing tip\0"),
    "has no rows": "id,wing\n",
    "photo tells its rows apart": LABELS.to_csv(index_label="photo"),
    "ids could be file or id": LABELS.assign(id=range(ROWS)).to_csv(index_label="file"),
    "id is empty in row 3": CLEAN.replace("000003.jpg", ""),
    "column 2 has no heading": CLEAN.replace("wing", ""),
    "'000002.jpg' has 4 cells, and the header 3": CLEAN.replace("000002.jpg", "000002.jpg,1"),
    "'000120.jpg' has 2 cells, and the header 3": CLEAN[:-3],
    "has 5 cells, and the header 3": LABELS.map("{},0".format).to_csv().replace('"', ""),
    "after the row that starts '000099.jpg'": CLEAN.replace("000100", '"000100'),
    "stands above the header": "000000.jpg,1,1\n" + CLEAN,
    "wing of 000100.jpg is 'maybe'": LABELS.assign(wing=["Y"] * 99 + ["maybe"] * 21).to_csv(),
    r"wing of 000001.jpg is 'tensor\(1\)'": LABELS.assign(wing="tensor(1)").to_csv(),
    "may mark decimals or thousands": LABELS.assign(wing="1,234").to_csv(),
    "wing of 000001.jpg is -1": LABELS.assign(wing=-1).to_csv(),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_doubt_is_refused_by_name(read, words):
    with pytest.raises(ElementsError, match=words):
        read(REFUSED[words]).as_labels()


def two_sheets(path):
    with pd.ExcelWriter(path) as writer:
        LABELS.to_excel(writer, sheet_name="old")
        LABELS.to_excel(writer, sheet_name="new")


def stray_cell(path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "id"
    workbook.save(path)


BAD_FILES = {
    "cut.parquet": (lambda path: path.write_bytes(LABELS.to_parquet()[:-20]), "damaged"),
    "cut.csv.gz": (lambda path: path.write_bytes(gzip.compress(CLEAN.encode())[:-20]), "damaged"),
    "text.xlsx": (lambda path: path.write_text(CLEAN), "damaged"),
    "empty.xlsx": (lambda path: zipfile.ZipFile(path, "w").close(), "damaged"),
    "wide.csv": (lambda path: path.write_text(CLEAN, "utf-16"), "not UTF-8"),
    "sheets.xlsx": (two_sheets, "one sheet with a table in it, and has: old, new"),
    "stray.xlsx": (stray_cell, "reaches row 1,048,576"),
    "objects.npz": (lambda path: np.savez(path, id=np.array(IDS, object)), "holds objects"),
    "nameless.npz": (lambda path: np.savez(path, ids=IDS, scores=VALUES), "no header"),
    "two.npz": (lambda path: np.savez(path, ids=IDS, logits=VALUES, labels=VALUES), "one matrix"),
    "uneven.npz": (lambda path: np.savez(path, ids=IDS[1:], wing=VALUES[:, 0]), "wing has 120 rows"),
    "module.pt": (lambda path: torch.save(torch.nn.ReLU(), path), "nothing in it was run"),
    "batches.pt": (lambda path: torch.save([torch.zeros(2, 2)] * 2, path), "torch.cat"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused(tmp_path, name):
    write, words = BAD_FILES[name]
    write(tmp_path / name)
    with pytest.raises(ElementsError, match=words):
        read_table(tmp_path / name)


@pytest.mark.parametrize("name", FILES)
def test_a_table_past_the_limit_on_cells_is_refused(tmp_path, monkeypatch, name):
    FILES[name](tmp_path / name)
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(ElementsError, match="past the limit"):
        read_table(tmp_path / name)


@pytest.mark.parametrize("name", ["labels [*] a=b's.CSV.GZ", "matrix.npz", "labels.xlsx"])
def test_the_limit_on_bytes_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch, name):
    FILES[name](tmp_path / name)
    monkeypatch.setattr(limits, "MAX_BYTES", (tmp_path / name).stat().st_size)
    with pytest.raises(ElementsError, match="unpacks to"):
        read_table(tmp_path / name)


def test_a_table_of_labels_takes_under_three_times_its_size(tmp_path, monkeypatch):
    """This counts what Python and NumPy allocate. scripts/bench_tables.py measures the whole process."""
    monkeypatch.setattr(text_files, "_BLOCK_CHARACTERS", 1 << 15)
    path = tmp_path / "labels.csv"
    path.write_text(",".join(f"c{number}" for number in range(100)) + "\n" + ("0,1," * 49 + "1,0\n") * 20_000)
    tracemalloc.start()
    try:
        read_table(path, needs_ids=False).as_labels()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 3 * path.stat().st_size


AWKWARD_NAMES = [
    "x",
    "index",
    "file",
    "path",
    "image",
    "image_id",
    "Unnamed: 0",
    "__index_level_0__",
    "a b",
    "a_b",
    "0",
]
NAMES = st.sampled_from(AWKWARD_NAMES) | st.text("xXid1 _.,;\t\n\"'é/", min_size=1, max_size=6).filter(
    lambda name: plain_name(name) not in ("", "id")
)


@st.composite
def tables(draw):
    columns = draw(st.lists(NAMES, min_size=1, max_size=5, unique_by=plain_name))
    row_count = draw(st.integers(1, 6))
    counting = np.arange(row_count)[:, None] + np.zeros(len(columns))
    values = draw(st.just(counting) | arrays(np.float64, counting.shape))
    classes = st.lists(st.sampled_from(["3", "square red solid"]), min_size=row_count, max_size=row_count)
    ids = [f"task/test/{row}-0123abcd" for row in range(row_count)]
    return Table("written", ids, columns, values, draw(st.none() | classes))


@settings(max_examples=60)
@given(written=tables())
def test_what_is_written_reads_back_the_same(tmp_path, written):
    written.write_parquet(tmp_path / "table.parquet")
    back = read_table(tmp_path / "table.parquet")
    assert (back.ids, back.columns, back.predicted) == (written.ids, written.columns, written.predicted)
    np.testing.assert_array_equal(back.values, written.values)


@pytest.mark.parametrize("name", ["ID", "predicted class", " "])
def test_a_name_that_would_not_read_back_is_not_written(tmp_path, name):
    with pytest.raises(ElementsError, match="cannot hold a concept called"):
        Table("written", ["a"], [name], np.zeros((1, 1))).write_parquet(tmp_path / "table.parquet")
