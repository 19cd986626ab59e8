"""Tables and plots, and their places in the manual."""

import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from job_file import BenchError


@dataclass(frozen=True)
class Bench:
    """What every section is given."""

    build: Path
    page: Path
    repeats: int
    # An earlier binary to compare with.
    release: Path | None = None
    # A pattern for the names of peers to leave out of the comparisons of training.
    without: str = ""

    @property
    def troupe(self) -> Path:
        return self.build / "troupe"


def rounded(value: float) -> str:
    """To three digits."""
    return f"{float(f'{value:.3g}'):,.10g}"


def with_range(values: Sequence[float]) -> str:
    if len(values) == 1:
        return rounded(values[0])
    return f"{rounded(statistics.median(values))} ({rounded(min(values))}–{rounded(max(values))})"


def table(titles: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    rule = ["---" if place < text_columns else "--:" for place in range(len(titles))]
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (titles, rule, *rows))


def write_section(page: Path, name: str, text: str) -> None:
    """Replaces what stands between the section's two comments."""
    marked = re.compile(rf"(<!-- bench: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    changed, count = marked.subn(lambda found: found[1] + text + found[2], page.read_text())
    if count != 1:
        raise BenchError(f"{page} has no place for the section {name}")
    page.write_text(changed)


@dataclass(frozen=True)
class Bar:
    name: str
    values: Sequence[float]
    is_troupe: bool


def plot_bars(page: Path, name: str, panels: dict[str, list[Bar]], unit: str) -> str:
    """Draws medians with their ranges, and returns the Markdown that shows them."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.9 * ((len(panels) + 1) // 2)), layout="constrained")
    for axes, (title, bars) in zip(figure.subplots((len(panels) + 1) // 2, 2).flat, panels.items()):
        medians = [statistics.median(bar.values) for bar in bars]
        axes.barh([bar.name for bar in bars], medians,
                  xerr=[[median - min(bar.values) for bar, median in zip(bars, medians)],
                        [max(bar.values) - median for bar, median in zip(bars, medians)]],
                  color=["#2563eb" if bar.is_troupe else "#9ca3af" for bar in bars])
        axes.invert_yaxis()
        axes.set(title=title, xlabel=unit)
        axes.spines[["top", "right"]].set_visible(False)
    for unused in figure.axes[len(panels):]:
        unused.remove()
    (page.parent / "images").mkdir(exist_ok=True)
    figure.savefig(page.parent / "images" / f"{name}.png", dpi=90, metadata={"Software": None})
    return f"![{unit}: medians and ranges](images/{name}.png)\n"
