"""Images of more than 8 bits, and photographs that Pillow's usual calls refuse."""

import io
import struct

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import tifffile
from own_images import picture
from PIL import ExifTags, Image, ImageOps

from elements_gen import Dataset, ElementsError, ingest
from elements_gen.common import images, photos
from elements_gen.ingesting.stored_images import store

ROWS = 20
LEVELS = np.random.default_rng(0).integers(0, 256, (ROWS, 16, 16))
LEVELS[0] //= 4  # darker than the others, and so it must stay


def deep_png(path, values):
    path.write_bytes(imagecodecs.png_encode(values.astype(np.uint16)))


def tiff(dtype, step, start=0, **options):
    return lambda path, levels: tifffile.imwrite(path, (start + step * levels).astype(dtype), **options)


def in_color(save):
    return lambda path, levels: save(path, np.stack([levels] * 3, axis=-1))


WRITERS = {
    "12 bits.png": lambda path, levels: Image.fromarray((16 * levels).astype(np.uint16)).save(path),
    "10 bits in colour.png": in_color(lambda path, levels: deep_png(path, 4 * levels)),
    "12 bits in colour.tif": in_color(tiff("u2", 16)),
    "packed colour.tif": in_color(tiff("u2", 16, compression="zlib")),
    "planes.tif": lambda path, levels: tiff("u2", 4, photometric="rgb", planarconfig="separate")(
        path, np.stack([levels] * 3)
    ),
    "floats in colour.tif": in_color(tiff("f4", 0.5, photometric="rgb")),
    "doubles.tif": tiff("f8", 1e-9, compression="lzw"),
    "alpha.png": lambda path, levels: deep_png(path, np.dstack([16 * levels, 0 * levels + 65535])),
    "big-endian.tif": tiff("u2", 16, byteorder=">"),
    "signed 8.tif": tiff("i1", 1, -128),
    "signed 16.tif": tiff("i2", 8, -1024),
    "signed 32.tif": tiff("i4", 1),
    "unsigned 32.tif": tiff("u4", 2**24),
    "decibels.tif": tiff("f4", 0.25, -70),
    "from white.tif": tiff("u2", -16, 4080, photometric="miniswhite"),
    "floats from white.tif": tiff("f4", -1, 255, photometric="miniswhite"),
    "8 bits from white.tif": tiff("u1", -1, 255, photometric="miniswhite"),
}


def ingested(folder, kind, levels=LEVELS, **options):
    names = [f"{row} {kind}" for row in range(ROWS)]
    for name, values in zip(names, levels, strict=True):
        WRITERS[kind](folder / name, values)
    return ingest(folder, folder / "out", table=pd.DataFrame({"file": names, "spot": np.arange(ROWS) % 2}), **options)


def grey_levels(data):
    """In the order of the table."""
    rows = np.concatenate([data.table(*part, ["source_row"])["source_row"] for part in data.manifest.parts])
    return np.concatenate([batch for part in data.manifest.parts for batch in data.images(*part)])[
        rows.argsort(), ..., 1
    ]


@pytest.mark.parametrize("kind", WRITERS)
def test_every_depth_gives_the_same_grey_levels(kind, tmp_path):
    assert np.array_equal(grey_levels(ingested(tmp_path, kind)), LEVELS)


def test_the_range_is_recorded_and_may_be_stated(tmp_path):
    assert Dataset(ingested(tmp_path, "decibels.tif").path).manifest.pixel_range == (-70, -6.25)
    data = ingested(tmp_path, "decibels.tif", pixel_range="-70,57.5")
    assert data.manifest.pixel_range == (-70, 57.5) and np.abs(grey_levels(data) - LEVELS / 2).max() <= 0.5
    data.verify(pixels=True)


def test_a_stray_value_that_would_leave_all_black_is_a_question_and_nan_is_black(tmp_path):
    levels = LEVELS.astype(float)
    levels[3, 0, 0], levels[4, 0, 0] = 1e6, np.nan
    with pytest.raises(ElementsError, match=r"to 249930, but nearly all.*--pixel-range"):
        ingested(tmp_path, "decibels.tif", levels)
    assert grey_levels(ingested(tmp_path, "decibels.tif", levels, pixel_range=(-70, -6.25)))[3:5, 0, 0].tolist() == [
        255,
        0,
    ]


def test_a_wide_border_without_data_is_a_question_unless_the_file_names_its_value(tmp_path):
    levels = LEVELS.astype(float)
    levels[:, :4] = -9999
    with pytest.raises(ElementsError, match="nearly all lie"):
        ingested(tmp_path, "doubles.tif", levels)
    tiff("f4", 1, extratags=[(42113, "s", 0, "-9999")])(tmp_path / "named.tif", levels[1])
    assert images.read_image(tmp_path / "named.tif", 16).extent()[0] >= 0


def test_images_in_other_units_and_a_range_that_misses_them_are_refused(tmp_path):
    levels = LEVELS.astype(float)
    levels[:5] /= 1e4
    with pytest.raises(ElementsError, match="5 of 20 images would be flat"):
        ingested(tmp_path, "doubles.tif", levels)
    with pytest.raises(ElementsError, match="20 of 20 images would be flat"):
        ingested(tmp_path, "signed 32.tif", pixel_range="1000,2000")


def test_a_stack_is_not_cut_to_its_first_page(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", LEVELS.astype(np.uint8), imagej=True)
    with pytest.raises(ElementsError, match="a stack of 20 images"):
        images.read_image(tmp_path / "stack.tif", 16)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_tiff_is_turned_as_pillow_turns_a_plain_one(orientation, tmp_path):
    for dtype in ("u1", "u2"):
        tiff(dtype, 1, compression="zlib", extratags=[(274, "H", 1, orientation)])(
            tmp_path / f"{dtype}.tif", LEVELS[1, :9]
        )
    plain, deep = (images.read_image(tmp_path / f"{dtype}.tif", 16) for dtype in ("u1", "u2"))
    assert np.array_equal(np.asarray(plain)[..., 0], deep.values)


@pytest.mark.parametrize("stated", ["9,1", "4095", "0,inf", "a,b", 7])
def test_a_range_that_is_none_is_refused(stated, tmp_path):
    with pytest.raises(ElementsError, match="the lower first"):
        ingested(tmp_path, "decibels.tif", pixel_range=stated)


@pytest.mark.parametrize("form", [list, lambda arrays: list(map(Image.fromarray, arrays))], ids=["arrays", "Pillow's"])
def test_deep_images_in_memory_share_a_range_too(form, tmp_path):
    data = ingest(form((16 * LEVELS).astype(np.uint16)), tmp_path, table={"spot": np.arange(ROWS) % 2})
    assert np.array_equal(grey_levels(data), LEVELS)


def test_deep_photo_grounds_share_their_folders_range(tmp_path):
    for name, level in (("dark", 0), ("grey", 100), ("light", 255)):
        WRITERS["12 bits.png"](tmp_path / f"{name}.png", np.full((16, 16), level))
    assert photos.central_square(str(tmp_path / "grey.png"), 8).mean() == 100


def jpeg_with(*entries):
    tags = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    file = io.BytesIO()
    picture(0, 60, 40).save(file, "JPEG", exif=b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + tags + bytes(4))
    return file.getvalue()


@pytest.mark.filterwarnings("ignore")
def test_a_mistyped_exif_tag_does_not_keep_a_photograph_from_being_set_upright():
    file = jpeg_with((ExifTags.Base.Orientation, 3, 1, b"\6"), (ExifTags.Base.XResolution, 2, 3, b"72"))
    with pytest.raises((TypeError, ValueError, struct.error)):
        ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    assert Image.open(io.BytesIO(store(file, 64).content)).size == images.read_image(file, 64).size == (40, 60)


def test_avif_is_read(tmp_path):
    picture(0, 60, 40).save(tmp_path / "photo.avif", quality=100)
    [path] = images.list_images(tmp_path, 1)
    assert np.abs(np.asarray(images.read_image(path, 64), int) - picture(0, 60, 40)).mean() < 2


def test_a_jpeg_past_pillows_limit_is_read_small_and_one_past_ours_is_refused(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert store(jpeg_with(), 5).sides == (40, 60)
    monkeypatch.setattr(images, "MAX_JPEG_PIXELS", 2000)
    with pytest.raises(ElementsError, match="60 by 40 is past the limit of 2,000 pixels"):
        images.read_image(jpeg_with(), 5)
