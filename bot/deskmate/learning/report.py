"""Writes a model's report: one self-contained HTML page with its data, curves, scores and the gate's verdict."""

from dataclasses import dataclass
from statistics import fmean

import jinja2

from deskmate.inference.registry import Model
from deskmate.learning.job_folder import JobFolder

_POINTS = 80
WIDTH, HEIGHT = 300, 100
_templates = jinja2.Environment(loader=jinja2.PackageLoader("deskmate.learning", "."), autoescape=True)


@dataclass(frozen=True)
class Curve:
    name: str
    points: str
    """The `points` attribute of an SVG polyline."""
    lowest: float
    highest: float
    steps: int


def curves_of(model: Model) -> list[Curve]:
    """Neighbouring steps are averaged, since single batches are noisy."""
    steps = JobFolder(model.folder).curve()
    each = len(steps) // _POINTS + 1
    curves = []
    for name in dict.fromkeys(name for step in steps for name in step if name not in ("step", "steps")):
        measured = [step[name] for step in steps if name in step]  # KTO has no margin where a batch's thumbs agree.
        values = [fmean(measured[at : at + each]) for at in range(0, len(measured), each)]
        values *= 2 if len(values) == 1 else 1
        lowest, span = min(values), max(values) - min(values) or 1
        places = ((WIDTH * n / (len(values) - 1), HEIGHT * (1 - (v - lowest) / span)) for n, v in enumerate(values))
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        curves.append(Curve(name.replace("_", " "), points, lowest, max(values), len(steps)))
    return curves


def write_report(model: Model) -> None:
    model.report.write_text(
        _templates.get_template("report.html").render(model=model, curves=curves_of(model)), "utf-8"
    )
