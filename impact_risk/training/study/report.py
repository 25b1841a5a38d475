"""One HTML file that needs nothing else. Each part of a study owns a section, and replaces it when rerun."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from impact_risk.schemas.card import Interval
from impact_risk.training.errors import TrainingError

_HEAD = """<!DOCTYPE html>
<html lang="en" data-impact-study>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>IMPACT study</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: white }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin: 3rem 0 0; border-bottom: 2px solid #1c2530 }
p, li { max-width: 50rem }
figure { margin: 1.5rem 0 }
img { max-width: 100% }
figcaption, .source { color: #4d5866; font-size: .9rem }
pre { white-space: pre-wrap; font-size: .85rem }
summary { cursor: pointer; margin: .5rem 0 }
.table { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .75rem; text-align: left; vertical-align: top; border-bottom: 1px solid #d5dae0 }
td:not(:last-child) { white-space: nowrap }
</style>
<h1>IMPACT study</h1>
"""
_MARK = b"data-impact-study"
# All other text is escaped, so none of it can pass for these tags.
_SECTION = re.compile(r'<section id="(\w+)"><h2>(.*?)</h2>.*?</section>', re.DOTALL)


def with_interval(value: float, interval: Interval, form: str = ".3f") -> str:
    return f"{value:{form}} ({interval.low:{form}} to {interval.high:{form}})"


class Section:
    """Every method takes plain text."""

    def __init__(self, title: str, source: str, subject: object) -> None:
        """It replaces an earlier section of the same title and `subject`."""
        self.id = "s" + hashlib.sha256(repr((title, subject)).encode()).hexdigest()[:10]
        self._blocks = [f"<h2>{escape(title)}</h2>", f'<p class="source">{escape(source)}</p>']

    @property
    def html(self) -> str:
        return f'<section id="{self.id}">' + "\n".join(self._blocks) + "</section>"

    def heading(self, text: str) -> None:
        self._blocks.append(f"<h3>{escape(text)}</h3>")

    def paragraph(self, text: str) -> None:
        self._blocks.append(f"<p>{escape(text)}</p>")

    def lines(self, lines: Iterable[str]) -> None:
        self._blocks.append("<pre>" + escape("\n".join(lines)) + "</pre>")

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], folded: str | None = None
    ) -> None:
        """A long table may be `folded` under a title."""
        head = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in header)
        body = "\n".join(
            f"<tr>{''.join(f'<td>{escape(str(cell))}</td>' for cell in row)}</tr>" for row in rows
        )
        table = f'<div class="table"><table><thead><tr>{head}</tr></thead>\n{body}</table></div>'
        self._blocks.append(
            f"<details><summary>{escape(folded)}</summary>{table}</details>" if folded else table
        )

    def figure(self, figure: Figure, caption: str) -> None:
        svg = io.BytesIO()
        with warnings.catch_warnings():
            # The browser draws the text, with its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
        image = f'<img src="{source}" alt="{escape(caption.partition(". ")[0])}">'
        self._blocks.append(f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>")


class Report:
    def __init__(self, path: Path) -> None:
        """Refuses at once a path that would fail, or lose something, after minutes of work."""
        self.path = path
        if not path.parent.is_dir():
            raise TrainingError(f"There is no folder {path.parent} for the report.")
        if path.exists() and not (path.is_file() and _MARK in path.read_bytes()[:100]):
            raise TrainingError(f"{path} is not a study's report, and was left alone. Name another --report.")

    def put(self, section: Section) -> None:
        earlier = self.path.read_text("utf-8") if self.path.exists() else ""
        sections = {found[1]: found for found in _SECTION.finditer(earlier + section.html)}
        links = "".join(f'<li><a href="#{key}">{found[2]}</a></li>' for key, found in sections.items())
        body = "\n".join(found[0] for found in sections.values())
        staging = self.path.with_name(f".{self.path.name}.part")
        staging.write_text(f"{_HEAD}<nav><ol>{links}</ol></nav>\n<main>{body}</main>\n</html>\n", "utf-8")
        staging.replace(self.path)
