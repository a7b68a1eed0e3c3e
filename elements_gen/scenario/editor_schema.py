"""The JSON Schema of scenario files, for editors."""

from typing import Any

from ..concepts.looks import HALVES
from .scenario import Scenario

_TEXT = {"type": "string"}
_TEXTS = [_TEXT, {"type": "array", "items": _TEXT}]


def json_schema() -> dict[str, Any]:
    """Describe scenario files to editors.

    Returns:
        The resolved scenario's JSON Schema, widened by what a file may leave out or write in short.
    """
    schema = Scenario.model_json_schema()
    models = schema["$defs"]
    for model in models.values():
        if "description" in model:  # the rest of a docstring is for callers in Python
            model["description"] = model["description"].partition("\n\n")[0]
    sweep = {
        "description": "One setting and a list of values: a ladder named <name>_1, <name>_2 and so on.",
        "type": "object",
        "minProperties": 1,
        "maxProperties": 1,
        "additionalProperties": {"type": "array"},
    }
    for name in ("Domain", "LabelSet"):
        models[name]["properties"]["sweep"] = sweep
    models["Domain"].pop("required")
    for key in ("hold_out", "only"):
        listed = models["Domain"]["properties"][key]
        models["Domain"]["properties"][key] = {"anyOf": [listed, listed["items"]]}
    for name in ("Pattern", "Condition", "MultilabelClass"):
        _allow_own_groups(models[name])
    models["ConceptLook"]["properties"]["count"] = models["ConceptLook"]["properties"]["objects"]
    short_forms: dict[str, list[Any]] = {
        "Background": _TEXTS,
        "Pattern": _TEXTS,
        "Condition": _TEXTS,
        "MultilabelClass": _TEXTS,
        "OwnShape": [models["OwnShape"]["properties"]["corners"]],
        "Region": [{"enum": list(HALVES)}],
        "LabelSet": [models["LabelSet"]["properties"]["steps"]],
    }
    for name, forms in short_forms.items():
        models[name] = {"anyOf": [models[name], *forms]}
    for key in ("shapes", "classes", "domains", "labels"):
        entry = schema["properties"][key]["additionalProperties"]
        schema["properties"][key] |= {
            "type": ["object", "null"],
            "additionalProperties": {"anyOf": [entry, {"type": "null"}]},
        }
    models["Concepts"]["additionalProperties"] = {
        "anyOf": [models["Concepts"]["additionalProperties"], {"type": "null"}]
    }
    schema["properties"]["extends"] = _TEXT | {"description": "A built-in name, or a path relative to this file."}
    schema["description"] = "An Elements Bench scenario."
    schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["extends"]}]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def _allow_own_groups(pattern: dict[str, Any]) -> None:
    """Any key may be a group of one's own, even one that a condition has already."""
    pattern["additionalProperties"] = {"anyOf": _TEXTS}
    for key in ("size", "position", "count"):
        if key in pattern["properties"]:
            pattern["properties"][key]["anyOf"] += _TEXTS
