"""The likely cause of a model's faults, in plain words, from its report alone."""

from .records import Verdict
from .report import Report

FAITHFUL = 0.95
SHIFTED = 0.5
"""A discriminator that is right on 62.5% of held-out rows."""


def verdict(report: Report) -> Verdict:
    value = {key: metric.value for key, metric in report.metrics.items()}
    key, title = ("h_star", "h*") if value["h_star"] is not None else ("auroc", "AUROC")
    figure, calibrated = value[key], value["h_star_calibrated"]

    def say(cause: str, explanation: str) -> Verdict:
        return {"cause": cause, "explanation": explanation}

    if figure is None:
        return say("none found", "Neither h* nor AUROC is defined on these rows.")
    if not value["coverage"]:
        return say("none found", f"No column matches a concept. Name or alias them as {', '.join(report.concepts)}.")
    if key == "auroc" and figure >= 0.99 and (value["acc_task"] or 1) < FAITHFUL:
        return say("offsets only", f"AUROC is {figure:.2f}, but accuracy {value['acc_task']:.2f}: move the thresholds.")
    if figure >= (FAITHFUL if key == "h_star" else 0.99):
        labels = " The training labels' errors are systematic, but did little harm." if report.systematic else ""
        return say("none found", f"The concepts are right: {title} is {figure:.2f}.{labels}")
    opening = f"{title} is {figure:.2f}."
    if report.systematic:
        return say(
            "systematic labels",
            f"{opening} The errors in the training labels follow the images (ρ within {value['rho_within']:.2f}, "
            f"p = {value['rho_p']:.3f}), so the model learned them. Mend the labeller.",
        )
    if calibrated is not None and calibrated >= FAITHFUL and calibrated - figure >= 0.02:
        return say(
            "offsets only",
            f"{opening} Refitting each score's scale and offset gives {calibrated:.2f}, so the directions serve. "
            "Calibrate on a few labelled task images.",
        )
    trained_on, on = report.provenance["trained_on"], report.provenance["on"]
    gap = None if value["acc_aux"] is None or value["acc_task"] is None else value["acc_aux"] - value["acc_task"]
    measured = value["d_discriminator"]
    if trained_on not in (None, "none", on) and ((measured or 0) >= SHIFTED or (gap or 0) >= 0.02):
        evidence = [] if measured is None else [f"the discriminator gives {measured:.2f} of 2"]
        if gap is not None:
            evidence.append(f"concept accuracy is {value['acc_aux']:.2f} there and {value['acc_task']:.2f} here")
        return say(
            "shift",
            f"{opening} The training domain, {trained_on}, differs from {on}: {', and '.join(evidence)}. "
            "Train on images nearer to the test's.",
        )
    if report.metrics["coverage"].note("missing"):
        return say("none found", f"{opening} The model lacks some concepts, and that alone lowers it.")
    # With true labels there is no error to test, and that is an answer.
    needed = {"shift": "d_discriminator", "offsets": "h_star_calibrated"}
    needed |= {"label errors": "rho_p"} if value["error_rate"] != 0 else {}
    unchecked = {cause: report.metrics[key].reason for cause, key in needed.items() if value[key] is None}
    if unchecked:
        reasons = " ".join(dict.fromkeys(map(str, unchecked.values())))
        return say("none found", f"{opening} Not checked: {', '.join(unchecked)}. {reasons}")
    return say("none found", f"{opening} Neither shift, systematic label errors nor offsets explain it.")
