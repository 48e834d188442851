import re
import tempfile
from pathlib import Path

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{page.name}-{i}")
        for page in PAGES
        for i, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
    ],
)
def test_the_examples_run(code, in_tmp):
    exec(code, {"__name__": "example"})


@each_page
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_manual_builds_with_its_generated_reference(tmp_path):
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path)))
    assert "--handover-epsilon" in (tmp_path / "reference-commands.html").read_text()
    assert "ptmc/SMACSim-2c_vs_64zg-v1" in (tmp_path / "reference-ids.html").read_text()
    assert "Policy.act(obs, action_mask)" in (tmp_path / "reference-python.html").read_text()


def test_a_broken_link_fails_the_build(tmp_path):
    (tmp_path / "index.md").write_text("[there](index.md#nowhere)")
    nav = ["index.md"]
    with tempfile.TemporaryDirectory() as site, pytest.raises(Abort):
        build(load_config(str(ROOT / "mkdocs.yml"), docs_dir=str(tmp_path), site_dir=site, nav=nav, hooks=[]))
