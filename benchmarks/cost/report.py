"""The benchmark's results, as Markdown."""

import os
import platform
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.cost.contenders import GRAPHS, STAGES, Contender, Lap
from benchmarks.cost.nodes import EARLY_MINUTES, LONG_MINUTES, Load
from benchmarks.cost.race import Footprint, Ratio, ratio
from edgecap.tools.bench import MB_FOR_EACH_SOURCE

Laps = Mapping[str, list[Lap]]

FACTORS = (1, 3, 10)
HELD = "Shipped, INT8, as it runs by default"
INT8 = "Shipped, INT8, every hop decoded"
FLOAT = "Shipped, float, every hop decoded"
CNN10_INT8 = "CNN10 in our runtime, INT8"
CNN10_FLOAT = "CNN10 in our runtime, float"
CNN10_TORCH = "CNN10 as its authors run it"
EFFB2_TORCH = "EffB2-Transformer in torch"
EFFB2_ONNX = "EffB2-Transformer in ONNX Runtime"
# Growth in memory below this counts as flat.
_FLAT_MB = 2


class Candidate(NamedTuple):
    make: Callable[[], Contender]
    rate: int
    precision: str
    multiply_adds: float | None
    install_mb: float


def conditions(steps: int, rates: Mapping[str, float]) -> str:
    cpu_info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpu_info)
    found = [flag for flag in ("avx2", "avx512f", "vnni", "asimddp") if flag in cpu_info]
    versions = ", ".join(f"{each} {version(each)}" for each in ("onnxruntime", "torch", "numpy"))
    return (
        f"{name[1] if name else platform.machine()} ({', '.join(found)}), {os.cpu_count()} cores, "
        f"load {os.getloadavg()[1]:.1f}; Python {platform.python_version()}, {versions}.\n"
        f"The peers decode {steps} steps. One core does at best {rates['float'] / 1e9:.0f} billion "
        f"multiply-adds a second in float, and {rates['int8'] / 1e9:.0f} in INT8."
    )


def costs(entries: Mapping[str, Candidate], laps: Laps, footprints: Mapping[str, Footprint]) -> str:
    rows = []
    for name, entry in entries.items():
        times, (start_up, peak) = 1000 * np.array(_totals(laps[name])), footprints[name]
        spread = [f"{value:.1f}" for value in (times.mean(), *np.percentile(times, [50, 99]))]
        rows.append([name, *spread, f"{peak:.0f}", f"{start_up:.1f}", f"{entry.install_mb:.0f}"])
    head = ["Mean ms", "Median ms", "99th percentile ms", "Peak MB", "Start-up s", "Install MB"]
    return _table(["Contender", *head], rows)


def stages(entries: Mapping[str, Candidate], laps: Laps, rates: Mapping[str, float]) -> str:
    rows = []
    for name, entry in entries.items():
        total = sum(_totals(laps[name]))
        shares = [sum(lap.stages[stage] for lap in laps[name]) / total for stage in STAGES]
        floor = ["", ""]
        if count := entry.multiply_adds:
            floor = [f"{count / 1e6:,.0f}", f"{1000 * count / rates[entry.precision]:.1f}"]
        rows.append([name, *(_percent(share) for share in (*shares, 1 - sum(shares))), *floor])
    head = [*map(str.capitalize, STAGES), "Rest", "Million multiply-adds", "Floor ms"]
    return _table(["Contender", *head], rows)


def growth(laps: Laps, loads: Sequence[Load]) -> str:
    rows = []
    for axis in ("window", "beam", "vocabulary"):
        names = ["usual", *(f"{axis} {factor}" for factor in FACTORS[1:])]
        means = [f"{1000 * np.mean(_totals(laps[name])):.1f}" for name in names]
        rows.append([f"{axis.capitalize()}: ms a caption", *means])
    rows.append(["Live sources: share of a core", *(_percent(x.core_share, 2) for x in loads)])
    rows.append(["Live sources: peak MB", *(f"{load.peak_mb:.0f}" for load in loads)])
    return _table(["Shipped, INT8", "Usual", *(f"{n} times" for n in FACTORS[1:])], rows)


def targets(laps: Laps, grown: Laps, loads: Sequence[Load], memory: tuple[float, float]) -> str:
    def cheaper(ours: str, peer: str, least: float | None) -> list[str]:
        found = ratio(_totals(laps[peer]), _totals(laps[ours]))
        text = f"{found.value:.1f} times cheaper ({found.low:.1f} to {found.high:.1f})"
        verdict = [f"{least} times", _verdict(found.value >= least)] if least else ["", ""]
        return [f"{ours}, against {peer}", text, *verdict]

    def share(measure: str, found: Ratio, most: float) -> list[str]:
        text = f"{_percent(found.value, 1)} ({100 * found.low:.1f} to {100 * found.high:.1f})"
        return [measure, text, _percent(most), _verdict(found.value <= most)]

    def outside(name: str) -> list[str]:
        rest = [lap.total - sum(lap.stages[graph] for graph in GRAPHS) for lap in laps[name]]
        return share(f"{name}: time outside ONNX Runtime", ratio(rest, _totals(laps[name])), 0.25)

    (early, late), first, last = memory, loads[0], loads[-1]
    further = Load(*((b - a) / (FACTORS[-1] - 1) for a, b in zip(first, last, strict=True)))
    silent = ratio(_totals(grown["silent"]), _totals(grown["usual"]))
    rows = [
        cheaper(INT8, EFFB2_TORCH, 30),
        cheaper(HELD, EFFB2_TORCH, 30),
        cheaper(INT8, EFFB2_ONNX, None),
        cheaper(CNN10_INT8, CNN10_TORCH, 10),
        cheaper(CNN10_FLOAT, CNN10_TORCH, None),
        outside(INT8),
        outside(HELD),
        share("A silent window, against a captioned one", silent, 0.2),
        [
            f"Peak memory with MQTT, after {EARLY_MINUTES} and {LONG_MINUTES} minutes of sound",
            f"{early:.1f} and {late:.1f} MB",
            "150 MB, and flat",
            _verdict(late <= min(150, early + _FLAT_MB)),
        ],
        [
            "Each further live source",
            f"{further.peak_mb:.1f} MB and {_percent(further.core_share, 2)} of a core",
            f"{MB_FOR_EACH_SOURCE} MB, and the first's CPU",
            _verdict(
                further.peak_mb <= MB_FOR_EACH_SOURCE and further.core_share <= first.core_share
            ),
        ],
    ]
    return _table(["Measure", "Result (95 % interval)", "Target", "Met"], rows)


def _totals(laps: list[Lap]) -> list[float]:
    return [lap.total for lap in laps]


def _percent(share: float, decimals: int = 0) -> str:
    return f"{100 * share:.{decimals}f} %"


def _verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))
