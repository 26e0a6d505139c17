"""The page's plots, as SVG. Each method keeps its colour and marker in all of them."""

import io
from bisect import bisect
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FixedLocator, StrMethodFormatter

from any2track_algos.common.training_envs import CURVES
from any2track_algos.report.summary import Summary

_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "any2track", "text.parse_math": False, "text.usetex": False}
_STYLE |= {"axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "grid.alpha": 0.25}
_MARKERS = "osD^vPX<>*h"
_PANELS_ACROSS = 3
_TICKS = (0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000)


def learning_curves(summary: Summary) -> str:
    def draw(axes: Axes, name: str) -> None:
        for i, method in enumerate(summary["methods"].values()):
            for run in method["runs"]:
                points = np.reshape(run["curves"].get(name, []), (-1, 2))
                axes.plot(*points.T, **_look(i), markevery=[-1] if len(points) else None, linewidth=1, alpha=0.8)
        axes.set(xlabel="Simulator steps", ylabel=CURVES[name], xlim=(0, None))
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)  # early errors dwarf late ones, and falls may reach 0
        low, high = axes.get_ylim()
        axes.set_ylim(_TICKS[max(bisect(_TICKS, low) - 1, 0)], high)  # from a tick, so that a short range has one
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.yaxis.set(major_locator=FixedLocator(_TICKS), major_formatter=StrMethodFormatter("{x:g}"))

    return _panels(summary, list(CURVES), draw)


def strength_curves(summary: Summary) -> str:
    def draw(axes: Axes, name: str) -> None:
        sweep = summary["matrix"]["sweeps"][name]
        for i, method in enumerate(summary["methods"].values()):
            scored = zip(sweep["values"], method["sr_by_strength"][name], strict=True)
            points = sorted((value, score["mean"], *score["interval"]) for value, score in scored if score)
            strengths, means, lows, highs = np.reshape(points, (-1, 4)).T
            axes.plot(strengths, means, **_look(i))
            axes.fill_between(strengths, lows, highs, color=_look(i)["color"], alpha=0.08, linewidth=0)
        axes.set(title=name, xlabel=sweep["setting"], ylabel="SR (%)", ylim=(-2, 102))

    return _panels(summary, list(summary["matrix"]["sweeps"]), draw)


def _look(index: int) -> dict[str, Any]:
    return {"color": f"C{index % 10}", "marker": _MARKERS[index % len(_MARKERS)], "markersize": 5}


def _panels(summary: Summary, names: Sequence[str], draw: Callable[[Axes, str], None]) -> str:
    across, down = min(len(names), _PANELS_ACROSS), -(-len(names) // _PANELS_ACROSS)
    methods = list(summary["methods"])
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(11, 3.6 * down + 0.25 * -(-len(methods) // 4)), layout="constrained")
        for i, name in enumerate(names):
            draw(figure.add_subplot(down, across, i + 1), name)
        handles = [Line2D([], [], **_look(i)) for i in range(len(methods))]
        figure.legend(handles, methods, loc="outside lower center", ncols=4, frameon=False)
        figure.savefig(
            svg := io.StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return svg.getvalue()[svg.getvalue().index("<svg") :]
