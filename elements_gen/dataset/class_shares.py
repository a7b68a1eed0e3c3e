"""How often each class occurs in each domain of a scenario."""

import numpy as np

from ..scenario.loading import ScenarioSource, load_scenario
from ..scenario.scenario import Scenario

MOST_LISTED = 12


def class_shares(scenario: ScenarioSource) -> dict[str, dict[str, float]]:
    """Count the classes in sample scenes, which depend on neither the seed nor the splits.

    Args:
        scenario: A file, a built-in name, a mapping with the keys of a file, or a `Scenario`.

    Returns:
        For each domain whose images have classes, the share of each class.
    """
    scenario = load_scenario(scenario)
    return {name: shares for name in scenario.all_domains if (shares := domain_shares(scenario, name))}


def domain_shares(scenario: Scenario, domain: str) -> dict[str, float]:
    """The same for one domain. It is empty if the images have no classes."""
    if not scenario.classes and not scenario.domain(domain).one_type:
        return {}
    classes = scenario.pilot(domain).label
    counts = np.bincount(classes, minlength=len(scenario.class_names))
    return dict(zip(scenario.class_names, (counts / len(classes)).tolist(), strict=True))


def describe_classes(scenario: ScenarioSource) -> str:
    """Put `class_shares` into words.

    Args:
        scenario: A file, a built-in name, a mapping with the keys of a file, or a `Scenario`.

    Returns:
        A line for each domain, with the share of each class.
    """
    scenario = load_scenario(scenario)
    return "\n".join(f"{name}: {in_words(scenario, domain_shares(scenario, name))}" for name in scenario.all_domains)


def in_words(scenario: Scenario, shares: dict[str, float]) -> str:
    """Each class with its share, or a summary where the classes are many types."""
    if not shares:
        return "no classes, since its images mix object types"
    if scenario.classes or len(shares) <= MOST_LISTED:
        return ", ".join(f"{name} {percent(share)}" for name, share in shares.items())
    occurring = [share for share in shares.values() if share]
    least, most = percent(min(occurring)), percent(max(occurring))
    counted = f"{len(shares)}" if len(occurring) == len(shares) else f"{len(occurring)} of {len(shares)}"
    return f"{counted} classes, each {least if least == most else f'{least} to {most}'}"


def percent(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.001 else f"{share:.1%}"
