import io
import shutil

import numpy as np
import pytest
from own_images import picture, stored
from PIL import ExifTags, Image, ImageFile

from elements_gen import ElementsError
from elements_gen.ingesting.stored_images import store


@pytest.fixture
def images(photos, tmp_path):
    return shutil.copytree(photos, tmp_path / "images")


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation], tags[ExifTags.Base.Artist] = orientation, "secret"
    tags[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "secret"}
    return tags


@pytest.mark.parametrize("side", [16, 64])
@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    "kind, options",
    [
        ("JPEG", {"comment": "secret"}),
        ("JPEG", {"progressive": True, "restart_marker_blocks": 1}),
        ("JPEG", {"keep_rgb": True}),
        ("PNG", {}),
    ],
)
def test_a_stored_image_is_upright_whole_and_bare(kind, options, orientation, side):
    original = encoded(picture(0, 60, 40), kind, exif=exif(orientation), icc_profile=b"secret", **options) + b"secret"
    content = store(original, side).content
    upright = Image.open(io.BytesIO(original)).rotate(-90 if orientation == 6 else 0, expand=True)
    if side == 16:
        upright = upright.resize((24, 16) if orientation == 1 else (16, 24))
    result = Image.open(io.BytesIO(content))
    assert b"secret" not in content
    assert not {"exif", "icc_profile", "comment"} & result.info.keys()
    assert np.abs(np.asarray(result, int) - np.asarray(upright)).mean() <= (3 if side == 16 else 0)


@pytest.mark.parametrize("mode, kind", [("L", "JPEG"), ("CMYK", "JPEG"), ("P", "GIF"), ("RGBA", "PNG"), ("1", "TIFF")])
def test_any_mode_becomes_rgb(mode, kind):
    original = encoded(picture(0).convert(mode), kind)
    result = Image.open(io.BytesIO(store(original, 16).content))
    assert np.array_equal(result, Image.open(io.BytesIO(original)).convert("RGB"))


def test_images_are_squashed_and_pictures_keep_their_shape(from_csv, table, images):
    picture(0, 200, 40).save(images / table.file[0])
    data = from_csv(table, images, size=20)
    split = stored(data).split[0]
    files = data.files("task", split)
    rows = np.unique([files.index(table.file[0]), 0, len(files) - 1])
    originals = [Image.open(images / files[row]) for row in rows]
    squashed = np.concatenate(list(data.images("task", split, rows)))
    assert np.abs(squashed - np.array([image.resize((20, 20)) for image in originals], int)).mean() < 1.5
    assert [image.size for image in data.pictures("task", split, rows)] == [
        (100, 20) if image.width == 200 else (12, 8) for image in originals
    ]
    assert {caption for _, caption in data.samples("task", 30)} == set(data.vocabulary.classes)


def test_the_pixel_digest_covers_the_size(from_csv, table):
    assert len({from_csv(table, size=size).split("task", "test").pixel_digest for size in (32, 48)}) == 2


def test_verifying_does_not_depend_on_the_jpeg_decoder(from_csv, table, images, monkeypatch):
    table["file"] = [f"{row}.jpg" for row in range(60)]
    for row, name in enumerate(table.file):
        picture(row).save(images / name)
    data = from_csv(table, images)
    before = next(data.images("task", "test"))
    load = ImageFile.ImageFile.load

    def load_otherwise(image):
        access = load(image)
        image.im.putpixel((0, 0), (1, 2, 3))
        return access

    monkeypatch.setattr(ImageFile.ImageFile, "load", load_otherwise)
    data.verify(pixels=True)
    assert not np.array_equal(next(data.images("task", "test")), before)


def test_missing_unreadable_and_repeated_files_are_named(from_csv, table, images):
    with pytest.raises(ElementsError, match=r"part0/0\.png is repeated, in rows 1 and 2"):
        from_csv(table.replace({"part1/1.png": "./part0/0.png"}), images)
    (images / "part0/2.png").write_text("a web page")
    (images / "part1/3.png").write_bytes(encoded(picture(3, 99, 99), "JPEG")[:-100])
    with pytest.raises(ElementsError, match=r"2 of 60 files cannot be read.*part0/2\.png.*part1/3\.png .*truncated"):
        from_csv(table, images)
    (images / "part0/4.png").unlink()
    with pytest.raises(ElementsError, match=r"1 of its 60 files are missing.*part0/4\.png \(row 5\)"):
        from_csv(table, images)


def test_no_file_comes_from_outside_the_folder(from_csv, table, images, tmp_path):
    picture(99).save(tmp_path / "private.png")
    (images / "link.png").symlink_to(tmp_path / "private.png")
    (images / "door").symlink_to(tmp_path)
    for name in ("../private.png", "..\\private.png", str(tmp_path / "private.png"), "link.png", "door/private.png"):
        with pytest.raises(ElementsError, match="leads outside"):
            from_csv(table.replace({"part0/0.png": name}), images)


def test_names_as_people_write_them_are_stored_relative(from_csv, table, photos):
    written = table.copy()
    written.loc[:3, "file"] = [str(photos / "part0/0.png"), "part1\\1.png", "PART0/2.PNG", "part1/3"]
    data = from_csv(written)
    assert stored(data).file.tolist() == table.file.tolist()
    for path in filter(lambda path: path.is_file(), data.path.rglob("*")):
        assert str(photos.parent).encode() not in path.read_bytes()
