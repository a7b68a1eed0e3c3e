"""What a benchmark is: a version, and tracks that say what a method may see and how it is ranked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from ..methods.allowance import Allowance
from ..methods.built_in import BuiltIn
from ..reports.built_in import BUILT_IN, Definition


@dataclass(frozen=True)
class Task:
    """A frozen dataset."""

    scenario: str
    digest: str
    seed: int | None = None
    """In place of the scenario's own."""

    @property
    def name(self) -> str:
        return self.scenario if self.seed is None else f"{self.scenario}-{self.seed}"


@dataclass(frozen=True)
class Track:
    name: str
    question: str
    sentence: str
    """What its data are like, for a reader who knows nothing of them."""
    task: Callable[[int], Task]
    """An entry's run i is fitted and tested on task i."""
    allowance: Allowance
    on: str = "task"
    ranked_by: str = "h_star"
    counts_in_overall: bool = True
    baselines: tuple[str, ...] = ()
    """The methods that the maintainers enter by default."""

    @property
    def metric(self) -> Definition:
        return BUILT_IN[self.ranked_by]

    @property
    def sign(self) -> int:
        """A figure times this is higher where it is better."""
        return -1 if self.metric.better == "lower" else 1

    @property
    def is_family(self) -> bool:
        """Whether each run has a task of its own."""
        return self.task(0) != self.task(1)

    @property
    def rules(self) -> str:
        allowed = self.allowance
        splits = f"{allowed.trained_on}/train" + (" and validation" if allowed.validation else "")
        labels = f"the labels of {allowed.labels}" if allowed.labels else "true labels"
        classes = "classes" if allowed.classes else "no classes"
        extra = " and the task's train images without labels" if allowed.unlabelled else ""
        return (
            f"A method may see {splits} of {self.task(0).scenario} with {labels} and {classes}{extra}, and nothing "
            f"else. It is tested on {self.on}/test."
        )

    def is_control(self, method: str) -> bool:
        """The two tricks are, unless the track invites one. So is a model without a head, where heads are ranked."""
        if self.ranked_by == "intervention" and method == "pcbm":
            return True
        return method in ("random", "class-readback") or (method == "rescaled" and not self.allowance.unlabelled)

    def misfit(self, method: BuiltIn) -> str | None:
        """Why a built-in method does not apply, if it does not."""
        has_probe_rows = self.allowance.trained_on == "near_exists"
        if "unlabelled images" in method.needs and not self.allowance.unlabelled:
            return "it needs unlabelled task images"
        if "classes" in method.needs and (has_probe_rows or not self.allowance.classes):
            return "it needs the classes of the training images"
        if "whole rows" in method.needs and has_probe_rows:
            return "it needs every concept's label for each image"
        if "one of each group" in method.needs and self.allowance.labels:
            return "it needs labels with one concept of each group"
        if self.ranked_by == "intervention":
            return "it has no head of its own" if method.head == "none" else None
        return "it differs from pcbm only by its head" if method.head == "all that is new" else None


@dataclass(frozen=True)
class Benchmark:
    version: int
    tracks: tuple[Track, ...]
    frozen_tasks: int = 1
    """How many of each track's tasks are published."""
    overall: str = ""
    """Why some tracks do not count in the overall figure."""

    def __post_init__(self) -> None:
        if len({track.metric.better for track in self.counted}) > 1:
            raise ValueError("The overall figure is a mean, so the tracks that count must agree on what is better.")

    @property
    def counted(self) -> list[Track]:
        return [track for track in self.tracks if track.counts_in_overall]

    @property
    def tasks(self) -> Mapping[str, Task]:
        tasks = [track.task(number) for track in self.tracks for number in range(self.frozen_tasks)]
        return {task.name: task for task in tasks}


def find_track(name: str, benchmarks: Iterable[Benchmark]) -> tuple[Benchmark, Track]:
    """No two versions have a track of one name."""
    known = {track.name: (benchmark, track) for benchmark in benchmarks for track in benchmark.tracks}
    if name not in known:
        raise ElementsError(f"{name} is not a track. {suggestion(name, known)}")
    return known[name]
