"""h*, the fitted heads, and concept accuracy."""

import numpy as np
import torch
from torch import Tensor

from elements_gen.concepts.colors import is_dark

from ..fitting.heads import fit_mlp
from ..metrics import Undefined, rule
from ..metrics.concepts import auroc, correct
from ..reports.builder import Sheet, plain
from .trial import Trial

TIE_LIMIT = 0.01
WORST_IMAGES = 8


def true_rule(trial: Trial, sheet: Sheet) -> None:
    scores, truth, groups = trial.scores, trial.rows.truth, trial.groups
    with sheet.measuring("h_star", "h_star_worst", "h_star_calibrated"):
        trial.classes(*trial.test)
        shares = rule.choices(trial.values, scores.has, groups)
        credit, ties = rule.credit(shares, truth, groups), float(rule.tie_share(shares, scores.has))
        sheet.put_accuracy("h_star", credit, ties=ties)
        if ties > TIE_LIMIT:
            sheet.notes.append(
                f"Scores tie at the top of a group on {ties:.0%} of images, which lowers h*. Submit unrounded logits."
            )
        sheet.detail["confusion"] = plain(rule.confusion(shares, truth, groups), 4)
        _worst_group(trial, sheet, credit)
        _worst_images(trial, sheet, shares)

        validation = scores.of("task", "validation")
        trial.classes("task", "validation")
        calibrate = rule.fit_calibration(validation, trial.bench.rows("task", "validation").truth, scores.has, groups)
        shares = rule.choices(calibrate(trial.values), scores.has, groups)
        sheet.put_accuracy("h_star_calibrated", rule.credit(shares, truth, groups))


def _dark_grounds(trial: Trial) -> np.ndarray:
    colors = trial.bench.data.table(*trial.test, ["scene"])["scene"].combine_chunks().field("background").to_pylist()
    return is_dark(np.array([list(bytes.fromhex(color[1:])) for color in colors]))


def _worst_group(trial: Trial, sheet: Sheet, credit: Tensor) -> None:
    """A group is a class; where the test has both light and dark grounds, a class on one of them."""
    dark = trial.bench.once(("dark", trial.on), lambda: _dark_grounds(trial))
    grounds = (" on a light ground", " on a dark ground") if 0 < dark.mean() < 1 else ("", "")
    codes, credits = trial.rows.classes.cpu().numpy() * 2 + dark, credit.cpu().numpy()
    groups = {
        trial.bench.vocabulary.classes[code // 2] + grounds[code % 2]: credits[codes == code]
        for code in np.unique(codes)
    }
    means = {name: round(float(one.mean()), 6) for name, one in groups.items()}
    worst = min(means, key=means.__getitem__)
    sheet.put_accuracy(
        "h_star_worst", torch.tensor(groups[worst]), on_test_rows=False, group=worst, rows=len(groups[worst])
    )
    sheet.detail["groups"] = means


def _worst_images(trial: Trial, sheet: Sheet, shares: Tensor) -> None:
    """Where most groups go wrong, and among those by the widest margin; one image for each class."""
    truth, names = trial.rows.truth, trial.bench.vocabulary.concepts
    lost = ((1 - shares) * truth).sum(dim=1)
    margin = (trial.values * (shares - truth)).sum(dim=1)
    order = (lost + 0.5 * margin / margin.abs().max().clamp(min=1e-30)).argsort(descending=True, stable=True)
    worst_of_class = dict(zip(trial.rows.classes[order].tolist()[::-1], order.tolist()[::-1], strict=True))
    shown = order[torch.isin(order, order.new_tensor(list(worst_of_class.values())))][:WORST_IMAGES].tolist()
    sheet.detail["worst_images"] = [
        {
            "id": trial.rows.ids[row],
            "true": trial.bench.vocabulary.classes[int(trial.rows.classes[row])],
            "predicted": " ".join("|".join(names[k] for k in group if shares[row, k] > 0) for group in trial.groups),
        }
        for row in shown
        if lost[row] > 0
    ]


def heads(trial: Trial, sheet: Sheet) -> None:
    scores = trial.scores
    with sheet.measuring("h", "h_mlp"):
        classes, test = trial.classes(*trial.test), scores.submitted(*trial.test)
        sheet.put_accuracy("h", (trial.head(test).argmax(dim=1) == classes).float())
        mlp = fit_mlp(scores.submitted("task", "train"), trial.classes("task", "train"), trial.class_count)
        sheet.put_accuracy("h_mlp", (mlp(test).argmax(dim=1) == classes).float())
        try:
            trial.require_seen_classes()
        except Undefined as reason:
            sheet.notes.append(f"{reason} So h is low whatever the scores.")


def concepts(trial: Trial, sheet: Sheet) -> None:
    scores, rows = trial.scores, trial.rows
    with sheet.measuring("auroc"):
        areas = torch.stack(
            [auroc(trial.values[own, k, None], rows.truth[own, k, None])[0, 0] for k, own in enumerate(rows.scored.T)]
        )
        sheet.put_concepts("auroc", areas)
        sheet.put("auroc", areas.nanmean())
    with sheet.measuring("acc_task", "acc_task_worst"):
        right = correct(trial.values > trial.thresholds, trial.only_scored(rows.truth), scores.has)
        sheet.put_accuracy("acc_task", right)
        sheet.put_concepts("acc_task", right.nanmean(dim=0))
        worst = int(right.nanmean(dim=0).nan_to_num(2).argmin())
        name = trial.bench.vocabulary.concepts[worst]
        sheet.put_accuracy("acc_task_worst", right[:, worst], on_test_rows=False, group=name)
    with sheet.measuring("acc_aux"):
        part = scores.covers(trial.training_domain, "test")
        right = correct(scores.of(*part) > trial.thresholds, scores.training_labels(part), scores.has)
        sheet.put_accuracy("acc_aux", right, on_test_rows=False)
        sheet.put_concepts("acc_aux", right.nanmean(dim=0))
