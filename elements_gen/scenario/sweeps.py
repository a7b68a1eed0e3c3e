"""`sweep`: one setting and a list of values become a series of domains or label sets, its steps."""

from collections.abc import Callable, Mapping
from typing import Any

from ..common.errors import SettingError, within_setting
from ..common.fields import plain_key, plain_keys
from ..settings.domains import distinct_names

MAX_STEPS = 50
MAX_DOMAINS = 200
MAX_LABEL_SETS = 200


def spelt_out(section: Any, steps_of: Callable[[str, Any], dict[str, Any]], limit: int) -> Any:
    """`domains` or `labels` as a user wrote it, with each entry replaced by its steps."""
    entries = distinct_names(section or {})
    if not isinstance(entries, Mapping):
        return section
    expanded: dict[str, Any] = {}
    for name, entry in entries.items():
        with within_setting(name):
            steps = steps_of(name, entry)
        if clash := steps.keys() & expanded.keys():
            raise SettingError(f"gives the name {min(clash)} a second time. Rename one.", name)
        expanded |= steps
        if len(expanded) > limit:
            raise SettingError(f"has more than the limit of {limit} entries.")
    return expanded


def label_set_steps(name: str, entry: Any) -> dict[str, Any]:
    return sweep_steps(name, plain_keys(entry)) if isinstance(entry, Mapping) else {name: entry}


def sweep_steps(name: str, settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """`<name>_1`, `<name>_2` and so on, each with one of the sweep's values. Without a sweep, `name` alone."""
    settings = dict(settings)
    if "sweep" not in settings:
        return {name: settings}
    sweep = settings.pop("sweep")
    if not isinstance(sweep, Mapping) or len(sweep) != 1:
        raise SettingError("takes one setting and its values, such as {noise: [0, 0.1, 0.2]}.", "sweep")
    [(setting, values)] = sweep.items()
    if not isinstance(values, list | tuple) or not 1 <= len(values) <= MAX_STEPS:
        raise SettingError(f"must be a list of 1 to {MAX_STEPS} values.", "sweep", setting)
    try:
        keys = plain_key(setting).split(".")
        return {f"{name}_{number}": _with(settings, keys, value) for number, value in enumerate(values, start=1)}
    except (IndexError, ValueError):
        raise SettingError("does not lead to a setting. Lists count from 0: ties.0.rate.", "sweep", setting) from None


def _with(tree: Any, keys: list[str], value: Any) -> Any:
    """A copy of `tree` with `value` at `keys`."""
    if not keys:
        return value
    key, *rest = keys
    if isinstance(tree, list | tuple):
        items = list(tree)
        items[int(key)] = _with(items[int(key)], rest, value)
        return items
    if tree is not None and not isinstance(tree, Mapping):
        raise ValueError(key)
    mapping = plain_keys(tree or {})
    if key == "background" and isinstance(mapping.get(key), str | list | tuple):
        mapping[key] = {"color": mapping[key]}
    return mapping | {key: _with(mapping.get(key), rest, value)}
