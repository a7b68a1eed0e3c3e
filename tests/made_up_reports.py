"""Reports whose figures are chosen by hand."""

from evaluator import Metric, Report


def made_up(name="pcbm-task", seed=0, metrics=None, **provenance):
    about = {"dataset": "d", "dataset_digest": "1", "on": "task", "method": "pcbm", "trained_on": "task", "seed": seed}
    figures = {
        key: value if isinstance(value, Metric) else Metric(value=value)
        for key, value in (metrics or {"h_star": 0.5}).items()
    }
    return Report(name=name, metrics=figures, provenance=about | provenance)


def step(setting, value, sweep="noisy"):
    return {"sweep": sweep, "setting": setting, "value": value}


def at_noise(number, noise, values, method="pcbm"):
    """A report for each seed, trained on one step of a sweep."""
    about = {"method": method, "trained_on": f"noisy_{number}", "swept": {"trained_on": step("noise", noise)}}
    return [made_up(f"{method}-noisy_{number}", seed, {"h_star": value}, **about) for seed, value in enumerate(values)]
