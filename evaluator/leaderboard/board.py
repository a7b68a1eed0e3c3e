"""A leaderboard folder: what its maintainers have recorded, and the data that its entries are scored on."""

import hashlib
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field, ValidationError

import elements_gen
from elements_gen import ElementsError
from elements_gen.common.files import is_desktop_litter, write_text
from elements_gen.common.yaml_files import first_problem

from ..runtime.cache_space import drawn_into_cache
from .benchmarks import BENCHMARKS
from .tracks import Benchmark, Task, Track, find_track

if TYPE_CHECKING:
    from elements_gen import Dataset

    from ..bench.bench import Bench

RECORD = "maintainers.json"


class Record(BaseModel):
    """Only maintainers change this file: pull requests are checked against the main branch's copy."""

    hub: dict[str, str] = Field(default_factory=dict)
    """Each frozen dataset as `owner/name@commit`, once published."""
    secret_seed_sha256: str | None = None
    reruns: dict[str, str] = Field(default_factory=dict)
    """The seal of each entry that a maintainer ran on the secret data."""


def _seed_hash(seed: int) -> str:
    return hashlib.sha256(seed.to_bytes(16, "big")).hexdigest()


def is_only_litter(path: Path) -> bool:
    """Whether what stands at `<track>/<name>` is a file manager's. Git leaves such a folder when an entry goes."""
    if is_desktop_litter(Path(path.parent.name, path.name)):
        return True
    files = [file.relative_to(path) for file in path.rglob("*") if not file.is_dir()]
    return bool(files) and all(map(is_desktop_litter, files))


class Board:
    """A leaderboard.

    Args:
        root: Its folder.
        secret_seed: For maintainers: the file that holds the secret seed.
        device: Where methods are fitted and entries are scored.
        precision: Of the backbone, for fitting. Entries are scored in fp32.
        benchmarks: From the oldest to the newest.
    """

    def __init__(
        self,
        root: str | Path = "leaderboard",
        secret_seed: Path | None = None,
        device: str = "cpu",
        precision: str = "fp32",
        benchmarks: Sequence[Benchmark] = BENCHMARKS,
    ) -> None:
        self.root, self.device, self.precision, self.benchmarks = Path(root), device, precision, benchmarks
        try:
            path = self.root / RECORD
            self.record = Record.model_validate_json(path.read_bytes()) if path.exists() else Record()
        except ValidationError as error:
            raise ElementsError(f"{self.root / RECORD} is damaged: {first_problem(error)}") from None
        self.secret = self._read_secret(secret_seed) if secret_seed else None
        self._benches: dict[tuple[Task, bool], Bench] = {}
        self._private: list[tempfile.TemporaryDirectory[str]] = []

    def save_record(self) -> None:
        write_text(self.root / RECORD, self.record.model_dump_json(indent=1) + "\n")

    def record_rerun(self, entry_name: str, seal: str) -> None:
        self.record.reruns[entry_name] = seal
        self.save_record()

    def folders(self) -> list[Path]:
        """Everything that stands where an entry belongs, valid or not."""
        if not self.root.is_dir():
            raise ElementsError(f"{self.root} does not exist. Run this in a checkout, or pass --root.")
        paths = [path for path in self.root.glob("*/*") if not path.parent.name.startswith(".")]
        return sorted(path for path in paths if not is_only_litter(path))

    def track(self, name: str) -> Track:
        return find_track(name, self.benchmarks)[1]

    def dataset(self, task: Task) -> "Dataset":
        """From the Hub once it is there; before that, and offline, drawn again."""
        data = None
        if task.name in self.record.hub:
            with suppress(ElementsError):
                data = elements_gen.open_dataset(self.record.hub[task.name])
        if data is None or data.digest != task.digest:
            version = next((one.version for one in self.benchmarks if task.name in one.tasks), 0)
            scenario = elements_gen.load_scenario(task.scenario, seed=task.seed)
            data = drawn_into_cache(scenario, f"benchmark-{version}", task.name)
        if data.digest != task.digest:
            raise ElementsError(
                f"{task.name} came out with digest {data.digest[:12]}, not the frozen {task.digest[:12]}. "
                f"Remove any file named {task.scenario} from this folder; if there is none, report it as a fault."
            )
        return data

    def bench(self, task: Task, secret: bool = False) -> "Bench":
        """With no backbone yet."""
        from ..bench.bench import Bench

        if (task, secret) not in self._benches:
            if secret:  # a manifest holds its seed, so this folder must not outlive the run
                self._private.append(tempfile.TemporaryDirectory())
                seed = (self.secret or 0) ^ (task.seed or 0)
                data: Dataset = elements_gen.generate(task.scenario, self._private[-1].name, seed=seed)
            else:
                data = self.dataset(task)
            self._benches[task, secret] = Bench(data, None, device=self.device, precision=self.precision)
        return self._benches[task, secret]

    def publish(self, owner: str, public: bool) -> dict[str, str]:
        for benchmark in self.benchmarks:
            for name, task in benchmark.tasks.items():
                self.record.hub.pop(name, None)
                repo_id, tag = f"{owner}/elements-bench-{name}", f"v{benchmark.version}"
                published = elements_gen.publish(self.dataset(task), repo_id, public=public, tag=tag)
                self.record.hub[name] = f"{repo_id}@{published.revision}"
                self.save_record()
        return self.record.hub

    def create_secret(self, path: Path) -> None:
        if self.record.secret_seed_sha256:
            raise ElementsError(f"{self.root / RECORD} has a secret seed's hash already. Its reruns depend on it.")
        if path.exists() or any((folder / ".git").exists() for folder in path.resolve().parents):
            raise ElementsError(f"{path} exists, or lies in a git checkout. Choose a new file outside any.")
        seed = secrets.randbits(128)
        path.touch(mode=0o600)
        path.write_text(f"{seed:032x}\n", encoding="utf-8")
        self.record.secret_seed_sha256 = _seed_hash(seed)
        self.save_record()

    def _read_secret(self, path: Path) -> int:
        with suppress(OSError, ValueError, OverflowError):
            seed = int(path.read_text(encoding="utf-8-sig"), 16)
            if _seed_hash(seed) == self.record.secret_seed_sha256:
                return seed
        raise ElementsError(f"{path} does not hold the seed whose hash is in {self.root / RECORD}.")
