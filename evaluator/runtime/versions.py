"""Which code this is: the package's version down to its commit, and the libraries beneath it."""

import json
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import xxhash

DISTRIBUTION = "elements-bench"
PACKAGES = ("evaluator", "elements_gen")
LIBRARIES = {
    **{name: name for name in ("torch", "torchvision", "timm", "transformers", "numpy", "scipy", "pandas")},
    **{"sklearn": "scikit-learn", "PIL": "pillow", "matplotlib": "matplotlib", "numba": "numba", "pyarrow": "pyarrow"},
}
"""Large libraries, which are known by their version and not by their files. The value is the name for pip."""

_ROOT = Path(__file__).parents[2]


def files_digest(files: Iterable[Path]) -> str:
    """The same wherever the files lie, and whichever line endings a checkout gave them."""
    digest = xxhash.xxh3_128()
    for path in sorted(files, key=Path.as_posix):
        digest.update(path.name.encode() + path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


@cache
def source_digest() -> str:
    return files_digest(path for package in PACKAGES for path in (_ROOT / package).rglob("*.py"))


def _commit() -> tuple[str | None, bool]:
    """The commit that this was checked out or installed from, if that is known, and whether it was edited since."""
    if (_ROOT / ".git").exists():
        with suppress(OSError, subprocess.SubprocessError):
            command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--", *PACKAGES]
            lines = subprocess.run(command, cwd=_ROOT, capture_output=True, check=True).stdout.splitlines()
            commit = lines[0].split()[-1].decode()
            return commit if commit.isalnum() else None, any(not line.startswith(b"#") for line in lines)
    origin = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id"), False


@cache
def version() -> str:
    """Such as 0.1.0+g1a2b3c4d5e6f. Where no commit says what the source is, a digest of the source does."""
    commit, is_edited = _commit()
    marks = [f"g{commit[:12]}"] if commit else []
    if is_edited or not commit:
        marks += ["source", source_digest()[:12]]
    return f"{metadata.version(DISTRIBUTION)}+{'.'.join(marks)}"


@cache
def library_versions() -> dict[str, str]:
    versions = {}
    for name in LIBRARIES.values():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def installation() -> list[object]:
    """Differs whenever a finished result may no longer be what this installation would give."""
    return [source_digest(), library_versions()]
