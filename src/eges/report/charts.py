"""Lines and bars over a number or a day, as SVG."""

import datetime as dt
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

from eges.report.markup import compact, fill, is_number

BLUE, ORANGE, GREEN, PURPLE, RED, GREY = (
    "#2f7de1",
    "#e8912d",
    "#2ca07a",
    "#9268d8",
    "#dc4446",
    "#8b95a5",
)
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 480, 210, 44, 18, 10, 24


@dataclass(frozen=True)
class Series:
    name: str
    points: Mapping[float, float | None]  # what is not a finite number is left out
    colour: str = BLUE
    margins: Mapping[float, float | None] = field(default_factory=dict)
    as_bars: bool = False

    @property
    def known(self) -> list[tuple[float, float, float]]:
        """(x, y, margin), by x."""
        return sorted(
            (x, y, self.margins.get(x) or 0)
            for x, y in self.points.items()
            if y is not None and is_number(y)
        )


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    start: float  # in pixels
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)


def day_label(ordinal: float) -> str:
    day = dt.date.fromordinal(int(ordinal))
    return f"{day.day} {day:%b}"


def chart(
    title: str,
    series: Sequence[Series],
    x_label: Callable[[float], str] = compact,
    y_label: Callable[[float], str] = compact,
    from_zero: bool = True,
) -> Markup | None:
    """None if there is nothing to draw. The x values are whole numbers, such as days' ordinals."""
    if not (series := [one for one in series if one.known]):
        return None
    points = [point for one in series for point in one.known]
    xs = [x for one in series for x in one.points]  # so that charts of the same days line up
    first, last = min(xs), max(xs)
    low = min([y for _, y, _ in points] + [0] * from_zero)
    high = max(y + margin for _, y, margin in points)
    step = _round_step(high - low or abs(high) or 1)
    bottom = math.floor(low / step)
    levels = range(bottom, max(math.ceil(high / step), bottom + 1) + 1)
    x_step = max(int(_round_step(last - first or 1)), 1)
    # Days count back from the last, which is the one that matters; numbers count from zero.
    x_end = int(last if x_label is day_label else last // x_step * x_step)
    return fill(
        "chart.html",
        title=title,
        series=series,
        width=_WIDTH,
        height=_HEIGHT,
        x=_Axis(first - 0.5, last + 0.5, _LEFT, _WIDTH - _RIGHT),
        y=_Axis(levels[0] * step, levels[-1] * step, _HEIGHT - _BOTTOM, _TOP),
        x_ticks=range(x_end, int(first) - 1, -x_step),
        y_ticks=[level * step for level in levels],
        x_label=x_label,
        y_label=y_label,
    )


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, giving at most five steps."""
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next(factor * power for factor in (1, 2, 5, 10) if span / (factor * power) <= 5.001)
