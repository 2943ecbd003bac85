"""The manual's walk-through runs as it is written, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(os.name != "posix", reason="needs a shell")
def test_the_walk_through(pytestconfig, tmp_path):
    page = (pytestconfig.rootpath / "docs/walkthrough.md").read_text("utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "COLUMNS": "200"}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
    )
    for line in ("3 more different packets", "10 checked, 10 in doubt: CRC-16 (polynomial 6b93)"):
        assert (line in page, line in done.stdout) == (True, True)
    assert re.search(r"Frames +2 checked", done.stdout)
    sent = json.loads((tmp_path / "later.cf32.truth.json").read_text())["frames"]
    assert re.findall(r"32 bytes, (\w+)", done.stdout) == re.findall(r"32 bytes, (\w+)", page) == sent


def test_every_link_has_its_page_and_heading(pytestconfig):
    for path in (pytestconfig.rootpath / "README.md", *pytestconfig.rootpath.glob("docs/*.md")):
        for name, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
            target = path.parent / name if name else path
            assert target.exists(), (path.name, name)
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
            slugs = [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
            assert not anchor or anchor in slugs, (path.name, name, anchor)
