"""Finding a scenario (a file, a built-in name or a mapping) and following its `extends`."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..common.errors import ElementsError, SettingError, suggestion
from ..common.fields import plain_key, plain_keys
from ..common.files import is_desktop_litter
from ..common.yaml_files import Document, read_document
from ..concepts.own_groups import ConceptLook
from ..settings.domains import distinct_names
from .concept_groups import written_groups
from .scenario import Scenario
from .upstream import from_upstream, is_upstream

MAX_EXTENDS = 8

ScenarioSource = Scenario | Mapping[str, Any] | str | Path


def builtin_scenarios() -> dict[str, Path]:
    """The scenarios that come with the package.

    Returns:
        Each one's file, by its name.
    """
    paths = sorted(Path(str(files("elements_gen.specs"))).glob("*.yaml"))
    return {path.stem: path for path in paths if not is_desktop_litter(path.name)}


def load_scenario(source: ScenarioSource, *, seed: int | None = None) -> Scenario:
    """Read and check a scenario. Raises `ElementsError` for one that cannot be drawn.

    Args:
        source: A file, a built-in name, a mapping with the keys of a file, or a `Scenario`.
        seed: Takes the place of the scenario's seed.

    Returns:
        The scenario, with `extends` followed and sweeps spelt out.
    """
    if seed is not None and not 0 <= seed < 2**128:
        raise ElementsError(f"A seed is a whole number from 0 to 2^128 - 1, not {seed}.")
    if isinstance(source, Scenario):
        if seed is None:
            return source
        source = source.model_dump()
    document = _extended(_open(source, Path()), Path(), 0)
    with document.explaining():
        overrides = {} if seed is None else {"seed": seed}
        return Scenario.model_validate(document.data | overrides)


def _open(source: Mapping[str, Any] | str | Path, folder: Path) -> Document:
    if isinstance(source, Mapping):
        return Document("scenario", dict(source), {})
    path = folder / Path(source).expanduser()
    builtins = builtin_scenarios()
    if not path.is_file():
        if str(source).lower() not in builtins:
            raise ElementsError(
                f"{source} is neither a file nor a built-in scenario. {suggestion(str(source), builtins)}"
            )
        path = builtins[str(source).lower()]
    document = read_document(path)
    return from_upstream(document) if is_upstream(document) else document


def _extended(document: Document, folder: Path, depth: int) -> Document:
    """The document merged over the one that it extends, with photo folders made absolute."""
    folder = Path(document.name).parent if document.places else folder
    with document.explaining():
        data = _anchored(plain_keys(document.data), folder)
        if "extends" not in data:
            return Document(document.name, data, document.places)
        parent = data.pop("extends")
        if not isinstance(parent, str):
            raise SettingError("must be a built-in name or the path of a scenario file.", "extends")
        if depth >= MAX_EXTENDS:
            raise SettingError(f"goes round in a circle, or through more than {MAX_EXTENDS} files.", "extends")
        try:
            opened = _open(parent, folder)
        except ElementsError as error:
            raise SettingError(f"fails: {error}", "extends") from None
        base = _extended(opened, folder, depth + 1)
        inherited = {key: value for key, value in base.data.items() if key != "description"}
        return Document(document.name, _merged(inherited, data), base.places | document.places)


def _merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Settings override one by one, label sets whole. A null removes a domain, a label set, or an own group."""
    base = _without_looks(base, _defined_looks(overrides.get("concepts")))
    merged = base | overrides
    for key in ("concepts", "task"):
        if _both_mappings(base.get(key), overrides.get(key)):
            merged[key] = plain_keys(base[key]) | plain_keys(overrides[key])
    for name in written_groups(base.get("concepts")):
        if isinstance(merged["concepts"], dict) and merged["concepts"].get(name, ()) is None:
            del merged["concepts"][name]
    for key in ("shapes", "palette", "domains", "labels"):
        if _both_mappings(base.get(key), overrides.get(key)):
            entries = distinct_names(base[key])
            for name, entry in distinct_names(overrides[key]).items():
                if entry is None and name in entries and key != "palette":
                    del entries[name]
                elif key == "domains" and _both_mappings(entries.get(name), entry):
                    entries[name] = plain_keys(entries[name]) | plain_keys(entry)
                else:
                    entries[name] = entry
            merged[key] = entries
    return merged


def _defined_looks(concepts: Any) -> set[str]:
    """The settings that define concepts in `concepts`, as a user wrote it."""
    looks = [look for group in written_groups(concepts).values() for look in group.values()]
    return {key for look in looks if isinstance(look, Mapping) for key in ConceptLook.from_shorthand(plain_keys(look))}


def _without_looks(scenario: dict[str, Any], looks: set[str]) -> dict[str, Any]:
    """A group that a file adds overrides the looks that the task and the domains of its parent set."""

    def without(domain: Any) -> Any:
        if not isinstance(domain, Mapping):
            return domain
        return {key: value for key, value in domain.items() if plain_key(key) not in looks}

    remaining = {key: without(value) if key == "task" else value for key, value in scenario.items()}
    if isinstance(scenario.get("domains"), Mapping):
        remaining["domains"] = {name: without(domain) for name, domain in scenario["domains"].items()}
    return remaining


def _both_mappings(first: Any, second: Any) -> bool:
    return isinstance(first, Mapping) and isinstance(second, Mapping)


def _anchored(value: Any, folder: Path, key: str = "") -> Any:
    if isinstance(value, Mapping):
        return {name: _anchored(item, folder, plain_key(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item, folder, key) for item in value]
    if isinstance(value, str | Path) and key.rpartition(".")[2] == "photos":
        return (folder / Path(value).expanduser()).resolve()
    return value
