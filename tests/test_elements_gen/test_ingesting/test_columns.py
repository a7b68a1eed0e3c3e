import numpy as np
import pytest
from own_images import COLORS, SHAPES, stored

from elements_gen import ElementsError
from elements_gen.tables.names import check_concept_names, match_names


def test_words_are_groups_and_their_combination_is_the_class(from_csv, table):
    data = from_csv(table)
    rows = stored(data)
    assert data.vocabulary.concepts == [*COLORS, *SHAPES, "shiny"]
    assert data.vocabulary.groups == [[0, 1, 2], [3, 4]]
    assert data.manifest.groups == {"color": COLORS, "shape": SHAPES}
    assert data.vocabulary.phrases["red"] == "color: red"
    assert rows.file.tolist() == table.file.tolist()
    assert rows.label.tolist() == (table.color + " " + table["shape"]).tolist()
    assert rows.red.tolist() == (table.color == "red").tolist()
    assert rows.shiny.tolist() == table.shiny.tolist()


def test_a_combination_without_images_is_a_class_that_a_wrong_decode_falls_into(from_csv, table):
    space = from_csv(table[(table.color != "red") | (table["shape"] != "round")]).label_space
    shares = space.class_rule(np.array([[0, 0, 1, 1, 0, 1.0]]))
    assert dict(zip(space.classes, shares[0], strict=True))["red round"] == 1


@pytest.mark.parametrize("no, yes", [(-1, 1), ("false", "TRUE"), ("No", "yes"), ("0.0", "1.0")])
def test_every_spelling_of_a_truth_is_one_free_concept(from_csv, table, no, yes):
    rows = stored(from_csv(table.assign(shiny=np.where(table.shiny, yes, no))))
    assert rows.shiny.tolist() == table.shiny.tolist()


def test_unknown_labels_are_minus_one_and_are_not_scored(from_csv, table):
    table = table.astype(object)
    table.loc[0, "color"], table.loc[1, "color"], table.loc[2, "shiny"] = None, "Unknown", "?"
    data = from_csv(table)
    rows = stored(data)
    assert rows.loc[[0, 1], COLORS].to_numpy().tolist() == [[-1] * 3] * 2
    assert rows.label.isna().tolist()[:3] == [True, True, False]
    assert rows.shiny[2] == -1
    assert sum((~data.scored_cells(*part)).sum() for part in data.manifest.parts) == 7


def test_minus_one_beside_zero_is_unknown_only_if_the_user_says_so(from_csv, table):
    table.loc[3, "shiny"] = -1
    with pytest.raises(ElementsError, match=r"shiny holds both -1 and 0.*--unknown"):
        from_csv(table)
    assert stored(from_csv(table, unknown=-1)).shiny[:6].tolist() == [1, 0, 0, -1, 0, 1]
    assert stored(from_csv(table, unknown=0)).shiny[:6].tolist() == [1, -1, -1, 0, -1, 1]


def test_names_that_would_clash_or_be_misread_get_their_column(from_csv, table):
    rows = np.arange(60)
    table["ground"] = np.where(rows % 2, "Red", "white")
    table["sex"] = np.where(rows % 2, "m", "f")
    table["kind"] = np.where(rows % 2, "id", "predicted class")
    table["legs"] = np.where(rows % 2, 10, 4)
    names = from_csv(table, concepts="color,ground,sex,kind,legs").vocabulary.concepts
    assert names[:7] == ["color=blue", "color=green", "color=red", "ground=Red", "ground=white", "sex=f", "sex=m"]
    assert names[7:] == ["kind=id", "kind=predicted class", "legs=4", "legs=10"]
    check_concept_names("names", names)
    assert match_names(names, names, "names") == list(range(11))


@pytest.mark.parametrize("column, cell", [("shiny", "#DIV/0!"), ("color", "-1"), ("color", "\x1b[32mblue")])
def test_a_spoiled_cell_does_not_become_a_concept(from_csv, table, column, cell):
    table = table.astype(object)
    table.loc[1, column] = cell
    with pytest.raises(ElementsError, match=f"{column} holds"):
        from_csv(table, concepts="color,shiny")


def test_a_word_is_the_same_in_any_case(from_csv, table):
    table.loc[[0, 3, 6], "color"] = [" BLUE ", "Blue.", "ｂｌｕｅ"]
    assert stored(from_csv(table)).blue.tolist() == [1, 0, 0] * 20


@pytest.mark.parametrize(
    "heading, values, doubt",
    [
        ("patient", [f"p{row // 10}" for row in range(60)], "may be an id"),
        ("number", list(range(60)), "may be an id"),
        ("grade", [0, 1, 2] * 20, "may be a class"),
        ("y", [0, 1] * 30, "may be the class"),
        ("Species", ["cat", "dog"] * 30, "may be the class"),
        ("part", ["train", "test"] * 30, "may be the splits"),
        ("is_train", [0, 1] * 30, "may be the splits"),
        ("shoot", ["2017", "dsc"] * 30, "mixes numbers and words"),
    ],
)
def test_a_doubtful_column_is_named_and_not_guessed(from_csv, table, tmp_path, heading, values, doubt):
    with pytest.raises(ElementsError, match=f"{heading} .*{doubt}.*--concepts color,shape,shiny"):
        from_csv(table.assign(**{heading: values}))
    assert not (tmp_path / "out").exists()


def test_two_columns_of_files_need_a_choice(from_csv, table):
    table["mask"] = table.file[::-1].tolist()
    with pytest.raises(ElementsError, match=r"could be file or mask.*--file"):
        from_csv(table)
    assert stored(from_csv(table, file="mask", concepts="color")).file.tolist() == table["mask"].tolist()


def test_a_named_class_has_a_rule_only_if_each_has_one_row_of_concepts(from_csv, table):
    table["kind"] = table.color.map({"blue": 10, "green": 9, "red": 2})
    table.loc[0, "kind"] = -1
    data = from_csv(table, classes="kind", concepts="color")
    assert data.vocabulary.classes == ["2", "9", "10"]
    assert data.vocabulary.class_rule(np.eye(3)).argmax(axis=1).tolist() == [2, 1, 0]
    assert stored(data).label.isna().sum() == 1
    assert from_csv(table, classes="kind").vocabulary.class_rule is None


def test_too_many_combinations_are_refused(from_csv, table):
    for number in range(11):
        table[f"part {number}"] = [f"left {chr(97 + number)}", f"right {chr(97 + number)}"] * 30
    with pytest.raises(ElementsError, match=r"12,288 ways.*--class"):
        from_csv(table)
