"""What each step of a sweep stands for. A manifest holds only the steps, so it is worked out from how they differ."""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any, TypedDict

from .resolved import ScenarioSettings

_EITHER_WAY = ("rotation", "hue_drift")
"""Settings in which one number means up to that many either way."""

Keys = tuple[str, ...]


class SweptSetting(TypedDict):
    sweep: str
    """The name that the steps share: `noisy` for `noisy_4`."""
    setting: str
    value: int | float | str
    """A number where it is one, and otherwise words."""


def swept_settings(scenario: ScenarioSettings) -> dict[str, SweptSetting]:
    """By name, the domains and label sets `<name>_1`, `<name>_2` and so on that differ in one setting."""
    found: dict[str, SweptSetting] = {}
    sections: list[Mapping[str, Any]] = [scenario["domains"], scenario["labels"]]
    for section in sections:
        for sweep in (name.removesuffix("_1") for name in section if name.endswith("_1")):
            names = takewhile(section.__contains__, (f"{sweep}_{number}" for number in count(1)))
            found |= _steps(sweep, {name: _leaves(section[name]) for name in names})
    return found


def _steps(sweep: str, steps: dict[str, dict[Keys, Any]]) -> dict[str, SweptSetting]:
    first = next(iter(steps.values()))
    every_leaf = dict.fromkeys(keys for leaves in steps.values() for keys in leaves)
    differing = [keys for keys in every_leaf if any(step.get(keys) != first.get(keys) for step in steps.values())]
    setting = tuple(keys[0] for keys in takewhile(lambda keys: len(set(keys)) == 1, zip(*differing, strict=False)))
    if not setting:
        return {}

    def value(leaves: dict[Keys, Any]) -> int | float | str:
        if differing == [setting]:
            return _as_written(setting, leaves.get(setting))
        held = [keys for keys in differing if leaves.get(keys) not in (None, [])]
        parts = [f"{'.'.join(keys[len(setting) :])} {_as_written(keys, leaves[keys])}".strip() for keys in held]
        return ", ".join(parts) or "none"

    return {name: SweptSetting(sweep=sweep, setting=".".join(setting), value=value(steps[name])) for name in steps}


def _leaves(tree: Any, keys: Keys = ()) -> dict[Keys, Any]:
    """The values in `tree` by the keys that lead to them. A range or a list of names is one value."""
    if isinstance(tree, list) and any(isinstance(item, Mapping) for item in tree):
        tree = dict(enumerate(tree))
    if not isinstance(tree, Mapping):
        return {keys: tree}
    return {path: leaf for key, branch in tree.items() for path, leaf in _leaves(branch, (*keys, str(key))).items()}


def _as_written(keys: Keys, value: Any) -> int | float | str:
    """A resolved value in the short form that a scenario file gives it."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, list):
        return value
    if all(isinstance(item, str) for item in value):
        return ", ".join(value) or "none"
    low, high = value
    is_one_number = low == -high if keys[-1] in _EITHER_WAY else low == high
    return high if is_one_number else f"{low:g} to {high:g}"
