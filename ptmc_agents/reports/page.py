"""`report.html`, which needs no other file, and the files beside it."""

import base64
import re
from html import escape
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.reports.figures import Picture
from ptmc_agents.reports.groups import Suite, unused
from ptmc_agents.reports.sections import Section
from ptmc_agents.reports.tables import Table

PAGE, FILES = "report.html", "report_files"
LONG_TABLE = 30  # rows past which a table begins folded
_OURS = re.compile(r"[A-Za-z0-9-]+__[A-Za-z0-9-]+\.(png|pdf|csv|md|tex)")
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


def slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name)[-80:].strip("-") or "x"


def render(suites: list[tuple[Suite, list[Section]]], summary: str, notes: list[str]) -> dict[str, bytes]:
    """The page and each figure and table, by file name."""
    files: dict[str, bytes] = {}
    lines, stems = [_HEAD, f"<p>{escape(summary)}</p>"], list[str]()
    if notes:
        lines += ['<ul class="notes">', *(f"<li>{escape(note)}</li>" for note in notes), "</ul>"]
    for suite, _ in suites:
        stems.append(unused(slug(suite.title), stems))
        lines += [f'<a href="#{stems[-1]}">{escape(suite.title)}</a><br>'] * (len(suites) > 1)
    for stem, (suite, sections) in zip(stems, suites, strict=True):
        lines.append(f'<h2 id="{stem}">{escape(suite.title)}</h2>')
        if suite.simulated:
            lines.append("<p>These are results on ptmc's combat simulator, not on StarCraft II.</p>")
        for section in sections:
            lines += [f"<h3>{escape(section.title)}</h3>", f"<p>{escape(section.text)}</p>"]
            for item in section.items:
                markup, contents = (
                    _picture(item, section.title) if isinstance(item, Picture) else _table(item)
                )
                name = f"{stem}__{item.name}"
                files |= {f"{name}.{kind}": content for kind, content in contents.items()}
                caption = f"{FILES}/{name}.{', .'.join(contents)}"
                lines.append(f"<figure>{markup}<figcaption>{caption}</figcaption></figure>")
    return files | {PAGE: "\n".join([*lines, "</html>\n"]).encode(errors="replace")}


def _picture(picture: Picture, title: str) -> tuple[str, dict[str, bytes]]:
    contents = picture.render()
    source = f"data:image/png;base64,{base64.b64encode(contents['png']).decode()}"
    return f'<img alt="{escape(title)}" src="{source}">', contents


def _table(table: Table) -> tuple[str, dict[str, bytes]]:
    markup = table.html()
    if len(table.rows) > LONG_TABLE:
        markup = f"<details><summary>Table of {len(table.rows)} rows</summary>{markup}</details>"
    return markup, {
        "csv": table.csv().encode(),
        "md": table.markdown().encode(),
        "tex": table.latex().encode(),
    }


def write(out: Path, files: dict[str, bytes]) -> Path:
    """An earlier report's figures and tables are removed, so that none is taken for this one's."""
    (out / FILES).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        store.write_atomically(out / name if name == PAGE else out / FILES / name, content)
    for path in (out / FILES).iterdir():
        if _OURS.fullmatch(path.name) and path.name not in files:
            path.unlink()
    return out / PAGE
