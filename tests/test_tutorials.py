import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [*sorted(ROOT.glob("docs/tutorial-*.md")), ROOT / "docs/api.md", ROOT / "docs/water-balance.md"],
    ids=lambda page: page.stem,
)
def test_the_tutorial_runs_as_written(page, tmp_path):
    """All shell blocks run first, then the Python blocks as one script."""
    blocks, folder = BLOCK.findall(page.read_text(encoding="utf-8")), tmp_path / "Böden und Wetter"
    folder.mkdir()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    assert blocks
    for language, runner in (("sh", ["bash", "-euc"]), ("python", [sys.executable, "-c"])):
        script = "\n".join(code for kind, code in blocks if kind == language)
        done = subprocess.run(
            [*runner, script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


def anchors(page):
    """Those that GitHub makes of the page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
        for path, anchor in links:
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name} links to {path}#{anchor}")
    assert not broken
