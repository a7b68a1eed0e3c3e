"""Small folders in the layouts of CUB, CelebA and AwA2. The datasets themselves are not at hand."""

import numpy as np
import pytest
from own_images import save_pictures, stored

from elements_gen import ElementsError, ingest
from elements_gen.ingesting.layouts.cub import read_cub


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def write_cub(folder, present, certainty, per_class):
    """The last image of each class is in test."""
    root, ids = folder / "CUB_200_2011", range(1, len(present) + 1)
    species = [f"{number:03d}.Bird_{number}" for number in range(1, len(present) // per_class + 1)]
    files = [f"{species[(image - 1) // per_class]}/Bird_{image}.jpg" for image in ids]
    save_pictures(root / "images", files)
    write_lines(root / "images.txt", (f"{image} {file}" for image, file in zip(ids, files, strict=True)))
    write_lines(root / "classes.txt", (f"{number} {name}" for number, name in enumerate(species, 1)))
    write_lines(root / "image_class_labels.txt", (f"{image} {(image - 1) // per_class + 1}" for image in ids))
    write_lines(root / "train_test_split.txt", (f"{image} {int(image % per_class > 0)}" for image in ids))
    write_lines(folder / "attributes.txt", (f"{at + 1} has_wing_color::c{at}" for at in range(present.shape[1])))
    answers = (
        f"{row + 1} {column + 1} {value} {certainty[row, column]} {'0  ' if row == 2 else ''}27.708"
        for (row, column), value in np.ndenumerate(present)
    )
    write_lines(root / "attributes" / "image_attribute_labels.txt", answers)
    return root


def test_cub_per_image_has_not_visible_as_unknown(tmp_path):
    dice = np.random.default_rng(0)
    present, certainty = dice.integers(0, 2, (30, 4)), dice.integers(1, 5, (30, 4))
    root = write_cub(tmp_path / "download", present, certainty, 10)
    data = ingest(root, tmp_path / "out", layout="cub")
    rows = stored(data)
    assert np.array_equal(rows[data.vocabulary.concepts], np.where(certainty == 1, -1, present))
    assert rows.index[rows.split == "test"].tolist() == [9, 19, 29]
    assert rows.label.tolist() == rows.file.str.partition("/")[0].tolist()
    assert data.vocabulary.class_rule is None
    assert data.vocabulary.phrases["has_wing_color::c0"] == "a bird with wing color: c0"
    assert "Wah, Branson" in (data.path / "README.md").read_text()
    assert ingest(root.parent, tmp_path / "out", layout="cub").digest == data.digest

    path = root / "attributes" / "image_attribute_labels.txt"
    write_lines(path, path.read_text().splitlines()[:-1])
    with pytest.raises(ElementsError, match="no line for image 30 and attribute 4"):
        ingest(root, tmp_path / "out", layout="cub")


def test_cub_by_majority_counts_visible_votes_in_train_and_ties_are_present(tmp_path):
    # For each attribute: the answers of four images in train, and of one in test.
    tie, hidden, minority = [1, 1, 0, 0, 0], [1, 0, 0, 0, 0], [1, 0, 0, 0, 1]
    present = np.tile(np.array([tie, hidden, minority, tie]).T, (11, 1))
    certainty = np.full_like(present, 4)
    certainty[:, 1] = [3, 1, 1, 1, 4] * 11
    present[:5, 0] = 0  # in ten classes
    present[:10, 3] = 0  # in nine
    data = ingest(
        write_cub(tmp_path / "download", present, certainty, 5), tmp_path / "out", layout="cub", majority=True
    )
    assert data.vocabulary.concepts == ["has_wing_color::c0", "has_wing_color::c1"]
    assert stored(data)[data.vocabulary.concepts].to_numpy().tolist() == [[0, 1]] * 5 + [[1, 1]] * 50
    assert data.vocabulary.class_rule(np.array([[0.0, 1]]))[0, 0] == 1


def test_the_whole_of_cub_keeps_the_published_112_which_count_from_zero(tmp_path):
    present = np.zeros((400, 312), int)
    names = read_cub(write_cub(tmp_path, present, present + 4, 2), majority=True)[1].concepts.names
    assert (len(set(names)), names[0], names[-1]) == (112, "has_wing_color::c1", "has_wing_color::c311")


@pytest.mark.parametrize("form", ["authors", "torchvision", "csv"])
def test_celeba(tmp_path, form):
    names = ["5_o_Clock_Shadow", "Male", "Smiling"]
    signs = np.random.default_rng(0).choice([-1, 1], (40, 3))
    files = [f"{number:06d}.jpg" for number in range(1, 41)]
    splits = [0] * 28 + [1] * 6 + [2] * 6
    folder = tmp_path / "download"
    if form == "csv":
        save_pictures(folder / "img_align_celeba" / "img_align_celeba", files)
        lines = [",".join(map(str, [file, *row])) for file, row in zip(files, signs, strict=True)]
        write_lines(folder / "list_attr_celeba.csv", [",".join(["image_id", *names]), *lines])
        write_lines(folder / "list_eval_partition.csv", ["image_id,partition", *map("{},{}".format, files, splits)])
    else:
        images, notes, lists = ("Img", "Anno", "Eval") if form == "authors" else ("celeba",) * 3
        save_pictures(folder / images / "img_align_celeba", files)
        lines = [file + "".join(f" {sign:2d}" for sign in row) for file, row in zip(files, signs, strict=True)]
        write_lines(folder / notes / "list_attr_celeba.txt", ["40", " ".join(names) + " ", *lines])
        write_lines(folder / lists / "list_eval_partition.txt", map("{} {}".format, files, splits))
        write_lines(folder / notes / "identity_CelebA.txt", (f"{file} {row // 2}" for row, file in enumerate(files)))
    data = ingest(folder, tmp_path / "out", layout="celeba", classes="male")
    rows = stored(data)
    assert data.vocabulary.concepts == ["5_o_Clock_Shadow", "Smiling"]
    assert np.array_equal(rows[data.vocabulary.concepts], signs[:, [0, 2]] == 1)
    assert rows.label.tolist() == np.where(signs[:, 1] == 1, "Male", "not Male").tolist()
    assert rows.split.tolist()[28:] == ["validation"] * 6 + ["test"] * 6
    assert form == "csv" or rows.split[::2].tolist() == rows.split[1::2].tolist()
    assert not ingest(folder, tmp_path / "out", layout="celeba").has_classes("task")


def test_awa2(tmp_path):
    root, animals = tmp_path / "Animals_with_Attributes2", ["zebra", "grizzly+bear", "ox"]
    matrix = np.array([[1, 1, 0], [0, 1, 1], [0, 0, 1]])
    save_pictures(root / "JPEGImages", [f"{name}/{name}_{10001 + row}.jpg" for name in animals for row in range(10)])
    (root / "JPEGImages" / "ox" / "Thumbs.db").touch()
    write_lines(root / "classes.txt", (f"{number:6d}\t{name}" for number, name in enumerate(animals, 1)))
    write_lines(root / "predicates.txt", ["     1\tblack", "     2\tfurry", "     3\tbig"])
    write_lines(root / "predicate-matrix-binary.txt", (" ".join(map(str, row)) for row in matrix))
    data = ingest(root, tmp_path / "out", layout="awa2")
    rows = stored(data)
    assert rows.label.tolist() == rows.file.str.partition("/")[0].tolist()
    assert np.array_equal(rows[["black", "furry", "big"]], np.repeat(matrix, 10, axis=0))
    assert np.array_equal(data.vocabulary.class_rule(matrix), np.eye(3))
    assert ingest(root, tmp_path / "out", layout="awa2", concepts="big,Black").vocabulary.concepts == ["big", "black"]
    with pytest.raises(ElementsError, match=r"has no images\.txt"):
        ingest(root, tmp_path / "out", layout="cub")
