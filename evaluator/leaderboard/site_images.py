"""The site's images. Pages ask for them one by one; each is then drawn once, in a batch, and shared."""

from collections import defaultdict
from pathlib import Path

from PIL import Image

from elements_gen import ElementsError, Scenario, SceneDataset, load_scenario
from elements_gen.dataset.preview import captions, sample_rows

from ..views.html import small_jpeg
from .tracks import Task, Track

FOLDER = "images"
_BATCH = 64


class SiteImages:
    def __init__(self) -> None:
        self._scenarios: dict[Task, Scenario] = {}
        self._wanted: dict[tuple[Task, str, str], dict[int, str]] = defaultdict(dict)

    def _scenario(self, task: Task) -> Scenario:
        if task not in self._scenarios:
            self._scenarios[task] = load_scenario(task.scenario, seed=task.seed)
        return self._scenarios[task]

    def rows(self, task: Task, domain: str, split: str) -> int:
        return self._scenario(task).domain(domain).splits[split]

    def address(self, task: Task, domain: str, split: str, row: int) -> str:
        """Where the image will be, from the site's top."""
        if not 0 <= row < self.rows(task, domain, split):
            raise ElementsError(f"It names row {row} of {domain}/{split}, which has no such row.")
        return self._wanted[task, domain, split].setdefault(row, f"{FOLDER}/{task.name}-{domain}-{split}-{row}.jpg")

    def samples(self, track: Track, split: str, count: int) -> list[tuple[str, str]]:
        """The addresses and captions of a few of a track's train or test images."""
        domain, scenario = track.on if split == "test" else track.allowance.trained_on, self._scenario(track.task(0))
        rows = sample_rows(count, self.rows(track.task(0), domain, split), bool(scenario.domain(domain).probe))
        addresses = [self.address(track.task(0), domain, split, row) for row in rows.tolist()]
        return list(zip(addresses, captions(scenario.sampler(domain, split)(rows)), strict=True))

    def write(self, out: Path) -> None:
        (out / FOLDER).mkdir(exist_ok=True)
        for (task, domain, split), addresses in self._wanted.items():
            images, rows = SceneDataset(self._scenario(task), domain, split), sorted(addresses)
            for start in range(0, len(rows), _BATCH):
                batch = rows[start : start + _BATCH]
                for row, item in zip(batch, images.__getitems__(batch), strict=True):
                    (out / addresses[row]).write_bytes(small_jpeg(Image.fromarray(item["image"])))
