"""What a stage of training shows and records: a progress bar, TensorBoard curves and a CSV."""

import csv
import time
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from torch.utils.tensorboard import SummaryWriter

from edgecap_trainer.progress import say

SECONDS_BETWEEN_LINES = 30


class Curves:
    """Records from `start` on. What a killed run recorded after that step is dropped."""

    def __init__(self, folder: Path, start: int, steps: int) -> None:
        self._name, self._steps = folder.name, steps
        self._board = SummaryWriter(str(folder), purge_step=start + 1)
        path = folder / "curves.csv"
        kept = _rows_until(path, start)
        self._file = path.open("w", newline="", encoding="utf-8", buffering=1)
        self._csv = csv.writer(self._file)
        self._csv.writerows([("step", "name", "value"), *kept])
        console = Console(stderr=True)
        self._bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[values]}", markup=False),
            console=console,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task(self._name, total=steps, completed=start, values="")
        self._last_line = float("-inf")
        if not self._bar.disable:
            self._bar.start()

    def advance(self) -> None:
        self._bar.advance(self._task)

    def training(self, step: int, losses: dict[str, float], rate: float) -> None:
        self._record(step, "train", {**losses, "learning_rate": rate})
        self._bar.update(self._task, values=f"loss {losses['loss']:.3f}")
        if self._bar.disable and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._line(step, "", losses)

    def validation(self, step: int, scores: dict[str, float]) -> None:
        self._record(step, "validation", scores)
        self._line(step, "validation ", scores)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
        self._board.close()
        self._file.close()

    def _record(self, step: int, group: str, values: dict[str, float]) -> None:
        for name, value in values.items():
            self._board.add_scalar(f"{group}/{name}", value, step)
            self._csv.writerow((step, f"{group}/{name}", f"{value:.6g}"))

    def _line(self, step: int, prefix: str, values: dict[str, float]) -> None:
        figures = ", ".join(f"{name} {value:.4f}" for name, value in values.items())
        say(f"{self._name} {step}/{self._steps}: {prefix}{figures}")
        self._last_line = time.monotonic()


def _rows_until(path: Path, step: int) -> list[list[str]]:
    if not path.exists():
        return []
    with path.open(newline="", encoding="utf-8") as file:
        return [row for row in list(csv.reader(file))[1:] if len(row) == 3 and int(row[0]) <= step]
