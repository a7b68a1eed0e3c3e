"""Ingesting images: its time against an `imagefolder` of `datasets` that is resized and saved, and its memory."""

import io
import shutil
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
from measuring import command, options, race, show
from PIL import Image

from elements_gen import ingest
from elements_gen.common.workers import cores

SIDE = 224


def write_images(folder: Path, count: int, width: int, height: int) -> Path:
    """JPEG files of smooth colour under some grain, and their table."""
    dice = np.random.default_rng(0)
    grain = Image.fromarray(dice.integers(0, 256, (height, width, 3), np.uint8))
    files = [f"{row // 1000}/{row}.jpg" for row in range(count)]
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        colors = Image.fromarray(dice.integers(0, 256, (6, 8, 3), np.uint8)).resize((width, height), Image.BILINEAR)
        Image.blend(colors, grain, 0.08).save(folder / file, quality=90)
    labels = {"color": dice.choice(["red", "green", "blue"], count), "shiny": dice.integers(0, 2, count)}
    pd.DataFrame({"file_name": files} | labels).to_csv(folder / "metadata.csv", index=False)
    return folder / "metadata.csv"


def shrink(row: dict) -> dict:
    """As ours: the shorter side at most `SIDE`, in JPEG. Left to itself, `datasets` would save PNG, which is slower."""
    image, file = row["image"].convert("RGB"), io.BytesIO()
    scale = min(1, SIDE / min(image.size))
    image.resize((round(image.width * scale), round(image.height * scale))).save(file, "JPEG", quality=95)
    return {"image": {"bytes": file.getvalue(), "path": None}}


def compare(work: Path, count: int, width: int, height: int) -> None:
    table = write_images(work / "images", count, width, height)

    def ours() -> None:
        shutil.rmtree(work / "ours", ignore_errors=True)
        ingest(work / "images", work / "ours", table=table)

    def rival() -> None:
        shutil.rmtree(work / "rival", ignore_errors=True)
        rows = datasets.load_dataset("imagefolder", data_dir=str(work / "images"), cache_dir=str(work / "rival"))
        rows["train"].map(shrink, num_proc=cores()).to_parquet(work / "rival" / "rows.parquet")

    seconds = race({"ours": ours, "datasets": rival})
    detail = f"{count / seconds['ours']:,.0f} images/s"
    show(f"{width} x {height}: times the speed of datasets", seconds["datasets"] / seconds["ours"], "2", detail)


def speed(scale: float) -> None:
    datasets.disable_progress_bars()
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    for count, width, height in ((3000, 178, 218), (1000, 500, 375), (300, 1600, 1200)):
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder), int(count * scale), width, height)


def memory(scale: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work, count = Path(folder), int(100_000 * scale)
        whole = write_images(work / "images", count, 32, 32)
        pd.read_csv(whole)[: count // 10].to_csv(work / "tenth.csv", index=False)
        peaks = []
        for table in (work / "tenth.csv", whole):
            seconds, megabytes = command("ingest", work / "images", "--table", table, "--out", work / table.stem)
            peaks.append(megabytes)
        detail = f"{peaks[0]:.0f} to {peaks[1]:.0f} MB; {count:,} images in {seconds:.0f} s"
        show("peak memory for ten times the images", peaks[1] / peaks[0], "1.5", detail)


if __name__ == "__main__":
    options(__doc__, {"speed": speed, "memory": memory})
