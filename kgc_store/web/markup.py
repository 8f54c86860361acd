"""HTML and SVG charts as element trees, in which text cannot become markup."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

Point = tuple[float, float]
_WIDTH, _HEIGHT = 380, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 362, 10, 188


def tag(name: str, /, *children: Element | str, **attributes: object) -> Element:
    """An attribute's name loses a trailing underscore, as in `class_`."""
    element = Element(name, {key.rstrip("_"): str(value) for key, value in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def table(columns: Sequence[str], rows: Iterable[Sequence[str]], texts: int = 1) -> Element:
    """The columns after the first `texts` hold numbers."""

    def row(kind: str, cells: Sequence[str]) -> Element:
        return tag("tr", *(tag(kind, cell, class_="number" if at >= texts else "") for at, cell in enumerate(cells)))

    return tag("div", tag("table", row("th", columns), *(row("td", cells) for cells in rows)), class_="table")


@dataclass(frozen=True)
class _Axis:
    ticks: list[float]
    start: float
    stop: float

    @classmethod
    def upto(cls, most: float, start: float, stop: float, *, whole: bool = False) -> "_Axis":
        """From zero, in at most five round steps."""
        power = 10 ** math.floor(math.log10((most or 1) / 5))
        step = max(next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= most), whole)
        return cls([step * n for n in range(max(math.ceil(most / step - 1e-9), 1) + 1)], start, stop)

    def __call__(self, value: float) -> float:
        return round(self.start + (self.stop - self.start) * value / self.ticks[-1], 1)


def chart(title: str, x_name: str, points: Sequence[Point], note: str, *, shares: str = "") -> Element:
    """A line through the points. The axes named in `shares` run from 0 to 1; with both, the diagonal is drawn."""
    x_most, y_most = (
        1 if axis in shares else max(values) for axis, values in zip("xy", zip(*points, strict=True), strict=True)
    )
    x, y = _Axis.upto(x_most, _LEFT, _RIGHT, whole="x" not in shares), _Axis.upto(y_most, _BOTTOM, _TOP)
    parts = [tag("path", d=f"M{_LEFT} {y(tick)}H{_RIGHT}", class_="grid") for tick in y.ticks]
    parts += [tag("text", _tick(tick), x=_LEFT - 6, y=y(tick) + 4, class_="left") for tick in y.ticks]
    parts += [tag("text", _tick(tick), x=x(tick), y=_BOTTOM + 16) for tick in x.ticks]
    parts.append(tag("text", x_name, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6))
    if shares == "xy":
        parts.append(tag("path", d=f"M{_LEFT} {_BOTTOM}L{_RIGHT} {_TOP}", class_="ideal"))
    parts.append(tag("polyline", points=" ".join(f"{x(a)},{y(b)}" for a, b in points)))
    if len(points) <= 20:
        parts += [tag("circle", tag("title", f"{a:.3g}, {b:.3g}"), cx=x(a), cy=y(b), r=3) for a, b in points]
    drawing = tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", **{"aria-label": title})
    return tag("figure", tag("h3", title), drawing, tag("figcaption", note, class_="quiet"))


def _tick(value: float) -> str:
    return f"{value / 1000:g}k" if value >= 1000 else f"{value:.3g}"
