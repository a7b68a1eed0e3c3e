"""The generator's speed against Pillow's default RGB PNG encoding of the same 256 px images, and its memory."""

import io
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measuring import command, options, race, show
from PIL import Image

from elements_gen import Painting, SceneDataset, generate, render

SHIFTS: dict[str, dict[str, Any]] = {
    "colours": {"background": ["#333", "#ccc", "#ffe"]},
    "gradient": {"background": {"gradient": "#444"}},
    "clutter of 100": {"background": {"clutter": 100}},
    "clutter of 200": {"background": {"clutter": 200}},
    "large objects": {"size": [0.4, 0.48]},
    "16 objects": {"objects": 16, "size": [0.12, 0.2]},
    "rotation": {"rotation": 20},
    "brightness, hue, contrast": {"brightness": [0.4, 1], "hue_drift": 20, "color_contrast": [0.5, 1]},
    "texture scale and contrast": {"texture_scale": [0.5, 2], "texture_contrast": [0.2, 1]},
    "position": {"position": "left", "objects": 3},
    "statistics": {"frequencies": {"red": 0.6}, "hold_out": "plus", "ties": [{"when": "red", "look": {"rotation": 9}}]},
    "noise": {"noise": 0.1},
    "blur": {"blur": 1},
}


def scenario(rows: float, **task: Any) -> dict[str, Any]:
    return {"name": "speed", "task": task | {"splits": {"train": int(rows)}}}


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Where the system allows it, hold the process to that many cores."""
    every = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    if every:
        os.sched_setaffinity(0, sorted(every)[:count])
    yield
    if every:
        os.sched_setaffinity(0, every)


def write(spec: dict[str, Any], workers: int = 1) -> None:
    with on_cores(workers), tempfile.TemporaryDirectory() as folder:
        generate(spec, folder, workers=workers)


def rates(scale: float) -> None:
    rows = int(40_000 * scale)
    sample = SceneDataset(scenario(rows)).scenes
    images = render(sample(range(500)))

    def stream() -> None:
        for start in range(0, rows, 1000):
            painting = Painting(sample(range(start, min(rows, start + 1000))))
            for part in painting.slices():
                painting.pixels(part)

    seconds = race(
        {
            "yardstick": lambda: [Image.fromarray(image).save(io.BytesIO(), "PNG") for image in images],
            "stream": stream,
            "keep": lambda: [len(render(sample(range(start, start + 100)))) for start in range(0, rows // 10, 100)],
            "one": partial(write, scenario(rows)),
            "two": partial(write, scenario(rows), 2),
        },
        rounds=4,
    )
    counts = {"yardstick": len(images), "keep": rows // 10}
    rate = {name: counts.get(name, rows) / taken for name, taken in seconds.items()}
    for what, name, against, target in (
        ("sample and render, batch by batch, times Pillow", "stream", "yardstick", "25, toward 60"),
        ("the same in arrays of 100, times Pillow", "keep", "yardstick", "25, toward 60"),
        ("write a folder on one core, times Pillow", "one", "yardstick", "3.5, toward 5"),
        ("write on two cores, times one", "two", "one", "1.7"),
    ):
        show(what, rate[name] / rate[against], target, f"{rate[name]:,.0f} against {rate[against]:,.0f} a second")


def shifts(scale: float) -> None:
    with tempfile.TemporaryDirectory() as photos:
        rng = np.random.default_rng(0)
        for number in range(20):  # smooth fields with grain, which compress about as badly as photographs
            field = Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8)).resize((640, 480))
            grainy = (np.asarray(field) + rng.normal(0, 8, (480, 640, 3))).clip(0, 255).astype(np.uint8)
            Image.fromarray(grainy).save(Path(photos, f"{number}.jpg"))
        for name, shift in (SHIFTS | {"photos": {"background": {"photos": photos, "strength": 0.6}}}).items():
            dense = name in ("photos", "noise", "blur")
            rows = 10_000 * scale, (2000 if dense else 10_000) * scale
            seconds = race(
                {"plain": partial(write, scenario(rows[0])), name: partial(write, scenario(rows[1], **shift))}, 2
            )
            show(
                f"{name}: share of plain",
                seconds["plain"] / seconds[name] * rows[1] / rows[0],
                "" if dense else "0.5",
            )


def memory(scale: float) -> None:
    for rows in (10_000 * scale, 100_000 * scale, 1_000_000 * scale):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "s.yaml").write_text(json.dumps(scenario(rows)))
            seconds, peak = command("generate", Path(folder, "s.yaml"), "--out", Path(folder, "out"), "--workers", 2)
        detail = f"{seconds:.1f} s, {1e6 * seconds / rows:.0f} µs a row"
        show(f"peak MB for {rows:,.0f} rows, two workers together", peak, "500 a worker", detail)


if __name__ == "__main__":
    options(__doc__, {"rates": rates, "shifts": shifts, "memory": memory})
