"""`elements cache`."""

from typing import Annotated

from typer import Argument, echo

from elements_gen import ElementsError

from ..runtime import cache_space


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def cache(
    action: Annotated[str, Argument(help="show, clear, or clear KIND.")] = "show",
    kind: Annotated[str | None, Argument(help=f"One of {', '.join(cache_space.KINDS)}.")] = None,
) -> None:
    """Show or clear the cache of activations, fits and datasets."""
    if action == "clear":
        echo(f"Freed {_megabytes(cache_space.clear(kind))} in {cache_space.cache_folder()}")
        return
    if action != "show" or kind:
        raise ElementsError("Write `elements cache` with show, clear or clear KIND.")
    limit, entries = cache_space.limit_bytes(), list(cache_space.cache_entries())
    echo(cache_space.cache_folder())
    for name in cache_space.KINDS:
        sizes = [entry.size for entry in entries if entry.kind == name]
        echo(f"  {name:<12} {len(sizes):>7,} entries {_megabytes(sum(sizes)):>12}")
    total = sum(entry.size for entry in entries)
    echo(
        f"{_megabytes(total)} of at most {limit / 1e9:g} GB. ELEMENTS_CACHE moves it; ELEMENTS_CACHE_GB sets the limit."
    )
