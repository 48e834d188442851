"""`report.html`, which needs no other file, and the files beside it."""

import base64
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.reports.figures import Picture
from ptmc_agents.reports.groups import Suite
from ptmc_agents.reports.names import slug, unused
from ptmc_agents.reports.tables import Table

PAGE = "report.html"
FILES = "report_files"
_LONG_TABLE = 30  # rows past which a table begins folded
# A caption names the files of its figure or table, as in "report_files/a__b.png, .pdf".
_CAPTION = re.compile(rf"<figcaption>{FILES}/([\w-]+)\.([a-z, .]+)</figcaption>")
_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>ptmc report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: white; max-width: 68rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { border-bottom: 2px solid #3b75af; margin-top: 3rem }
h3 { margin: 2rem 0 0 }
figure { margin: 1rem 0; overflow-x: auto }
figcaption { color: #666; font-size: 12px }
img { max-width: 100%; zoom: 0.8 }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: left; border-bottom: 1px solid #ddd }
.number { text-align: right; white-space: nowrap }
.notes { background: #fff6dd; padding: .6rem 1rem .6rem 2rem }
</style>
<h1>ptmc report</h1>"""


@dataclass
class Section:
    """A part of the page.

    Attributes:
        title: Its heading.
        text: What it shows, in plain text.
        items: Its figures and tables.
    """

    title: str
    text: str
    items: list[Picture | Table]


def render(suites: list[tuple[Suite, list[Section]]], summary: str, notes: list[str]) -> dict[str, bytes]:
    """Return the page and each figure and table, by file name.

    Args:
        suites: Each suite, with its sections.
        summary: The page's first line.
        notes: What is listed below that line.
    """
    files: dict[str, bytes] = {}
    lines = [_HEAD, f"<p>{escape(summary)}</p>"]
    if notes:
        lines += ['<ul class="notes">', *(f"<li>{escape(note)}</li>" for note in notes), "</ul>"]
    stems: list[str] = []
    for suite, _ in suites:
        stems.append(unused(slug(suite.title), stems))
        if len(suites) > 1:
            lines.append(f'<a href="#{stems[-1]}">{escape(suite.title)}</a><br>')
    for stem, (suite, sections) in zip(stems, suites, strict=True):
        lines.append(f'<h2 id="{stem}">{escape(suite.title)}</h2>')
        if suite.simulated:
            lines.append("<p>These are results on ptmc's combat simulator, not on StarCraft II.</p>")
        for section in sections:
            lines += [f"<h3>{escape(section.title)}</h3>", f"<p>{escape(section.text)}</p>"]
            for item in section.items:
                markup, contents = _picture(item, section) if isinstance(item, Picture) else _table(item)
                name = f"{stem}__{item.name}"
                files |= {f"{name}.{kind}": content for kind, content in contents.items()}
                caption = f"{FILES}/{name}.{', .'.join(contents)}"
                lines.append(f"<figure>{markup}<figcaption>{caption}</figcaption></figure>")
    lines.append("</html>\n")
    return files | {PAGE: "\n".join(lines).encode(errors="replace")}


def require_writable(out: Path) -> None:
    """Refuse a folder in which a report could not be written. It creates the folder.

    Args:
        out: The folder.
    """
    store.require_writable(out / PAGE)
    store.require_writable(out / FILES / "curves.json")


def write(out: Path, files: dict[str, bytes]) -> Path:
    """Write a report, each file atomically, and return the page's path.

    The files that the earlier page names are removed, so that none is taken for this report's.

    Args:
        out: A folder that `require_writable` has accepted.
        files: The page and the other files, by name.
    """
    page = out / PAGE
    earlier = page.read_bytes().decode(errors="replace") if page.exists() else ""
    for name, content in files.items():
        if name != PAGE:
            store.write_atomically(out / FILES / name, content)
    for stem, kinds in _CAPTION.findall(earlier):
        for kind in kinds.split(", ."):
            path = out / FILES / f"{stem}.{kind}"
            if path.name not in files and path.is_file():
                path.unlink()
    store.write_atomically(page, files[PAGE])
    return page


def _picture(picture: Picture, section: Section) -> tuple[str, dict[str, bytes]]:
    contents = picture.render()
    source = f"data:image/png;base64,{base64.b64encode(contents['png']).decode()}"
    return f'<img alt="{escape(section.title)}" src="{source}">', contents


def _table(table: Table) -> tuple[str, dict[str, bytes]]:
    markup = table.html()
    if len(table.rows) > _LONG_TABLE:
        markup = f"<details><summary>Table of {len(table.rows)} rows</summary>{markup}</details>"
    texts = {"csv": table.csv(), "md": table.markdown(), "tex": table.latex()}
    return markup, {kind: text.encode(errors="replace") for kind, text in texts.items()}
