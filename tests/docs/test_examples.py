"""Follows the pages from top to bottom, as a reader would.

A block whose first line is `# NAME` is that file, and with `# NAME, continued` it is added to it. In a console block,
each `$` line runs, must exit with 0 or the status that its comment gives, and must print what follows it. There, `...`
stands for any text, and run IDs, times and the width of spaces may differ.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["tutorial", "ci", "stages", "edges", "loops", "comparison", "reuse"]


def steady(text):
    text = re.sub(r"\b\d{8}-\d{6}-\w+", "RUN", text)
    text = re.sub(r"\b[\d.]+m?s\b", "TIME", text)
    return re.sub(r" +", " ", text).strip()


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_do_what_the_page_shows(project, page):
    path = os.pathsep.join([os.path.dirname(project.command[0]), os.environ["PATH"]])
    options = {"cwd": project.root, "env": project.environment({"PATH": path}), "encoding": "utf-8", "timeout": 120}
    commands = 0
    for block in (token for token in MarkdownIt().parse((DOCS / f"{page}.md").read_text()) if token.type == "fence"):
        if file := re.match(r"# ([\w./]+\.\w+)(, continued)?\n", block.content):
            project.write(file[1], (project.read(file[1]) if file[2] else "") + block.content)
        for example in re.split(r"(?m)^\$ ", block.content)[1:] if block.info == "console" else ():
            command, _, shown = example.partition("\n")
            done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
            status = re.search(r"# exits with (\d+)", command)
            assert done.returncode == (int(status[1]) if status else 0), f"$ {command}\n{done.stdout}"
            pattern = ".*".join(re.escape(part.strip()) for part in steady(shown).split("..."))
            assert re.fullmatch(pattern, steady(done.stdout), re.DOTALL), f"$ {command}\n{done.stdout}"
            commands += 1
    assert commands


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
