"""The results as Markdown."""

import os
import platform
import re
import subprocess
from pathlib import Path

from benchmarks import tools
from benchmarks.measure import OVER_THE_LIMIT, Outcomes
from benchmarks.model import Row, Sample, Target

HEADER = "| row | work | median time | figure | must be | aim | met |\n|---|---|---|---|---|---|---|"


def lines(row: Row, outcomes: Outcomes) -> list[str]:
    """One line for each target. The first also holds the row's name and times."""
    times = "; ".join(f"{side.name} {_cost(outcomes[side.name], side.tool)}" for side in row.sides)
    figures = [_target_cells(target, figure) for target, figure in _figures(row, outcomes)] or [[""] * 4]
    cells = [[f"`{row.name}`", row.title, times, *figures[0]], *(["", "", "", *more] for more in figures[1:])]
    return [f"| {' | '.join(line)} |" for line in cells]


def falls_short(row: Row, outcomes: Outcomes) -> bool:
    """Did pipectl fail, or miss a target? A peer's failure is only shown."""
    failed = any(side.tool == "pipectl" and isinstance(outcomes[side.name], str) for side in row.sides)
    return failed or not all(target.is_met(figure) for target, figure in _figures(row, outcomes))


def conditions(used_tools: set[str], repeat: int) -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = ", ".join(f"{tool} {tools.version(tool)}" for tool in ("pipectl", *tools.PEERS) if tool in used_tools)
    return (
        f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}. Whole processes, 2 jobs, median of {repeat}. {versions}."
    )


def _figures(row: Row, outcomes: Outcomes) -> list[tuple[Target, float]]:
    figures = []
    for target in row.targets:
        samples = [outcomes.get(name) for name in target.sides]
        if all(isinstance(sample, Sample) for sample in samples) and (figure := target.figure(*samples)) is not None:
            figures.append((target, figure))
    return figures


def _target_cells(target: Target, figure: float) -> list[str]:
    limits = (("≥", target.at_least), ("≤", target.at_most))
    bound = ", ".join(f"{sign} {limit:.3g}{target.unit}" for sign, limit in limits if limit is not None)
    aim = "" if target.aim is None else f"{target.aim:g}{target.unit}"
    verdict = "yes" if target.is_met(figure) else "**no**"
    return [f"{target.label} = {figure:.2f}{target.unit}", bound, aim, verdict if bound else ""]


def _cost(outcome: Sample | str, tool: str) -> str:
    if isinstance(outcome, str):
        return f"{outcome} ({tools.time_limit(tool)} s)" if outcome == OVER_THE_LIMIT else outcome
    memory = f" (peak {outcome.peak_bytes / 2**20:.0f} MiB)" if outcome.peak_bytes else ""
    return f"{outcome.seconds:.3g} s{memory}"


def _processor() -> str:
    if platform.system() == "Darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()
