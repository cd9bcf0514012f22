"""The manual builds as a site, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from helpers import ROOT

PAGES = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("docs/guides/*.md")])
GUIDES = ["cmta", "stednet", "your-paper", "cluster", "your-camera"]


def build_site(checkout, output):
    """Runs the Makefile's own command, but writes to `output`. Any warning makes it fail."""
    (command,) = re.findall(r"python (-m sphinx .*)", (ROOT / "Makefile").read_text())
    arguments = [word.replace("build/", f"{output}/") for word in command.split()]
    return subprocess.run(
        [sys.executable, *arguments, "--no-color"], cwd=checkout, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    output = tmp_path_factory.mktemp("site")
    built = build_site(ROOT, output)
    assert built.returncode == 0, built.stderr
    return output / "docs"


class Page(HTMLParser):
    """The anchors of a built page, and all that it links to or loads."""

    def __init__(self, path):
        super().__init__()
        self.anchors = set()
        self.addresses = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, _tag, attributes):
        for name, value in attributes:
            if name == "id":
                self.anchors.add(value)
            if name in ("href", "src"):
                self.addresses.append(value)


def dead_addresses(site):
    """Sphinx does not check what a page writes as HTML, nor the links to the checkout's files."""
    read = cache(Page)
    dead = []
    for path in site.rglob("*.html"):
        for address in read(path).addresses:
            parts = urlsplit(address)
            if parts.scheme:
                continue
            target = (path.parent / unquote(parts.path)).resolve() if parts.path else path
            if not target.is_file():
                dead.append(address)
                continue
            if parts.fragment and parts.fragment not in read(target).anchors:
                dead.append(address)
    return dead


def test_the_readme_leads_to_every_page():
    """On GitHub there is no sidebar."""
    links = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert set(PAGES) - {ROOT / link for link in links} == set()


def test_the_site_has_every_page_and_no_dead_link(site):
    assert dead_addresses(site) == []

    sidebar = re.findall(
        r'class="toctree-l1"><a [^>]*href="(.*?)\.html"', (site / "index.html").read_text("utf-8")
    )
    pages = [page.relative_to(ROOT).with_suffix("").as_posix() for page in PAGES]
    assert sorted(sidebar) == sorted([*pages, "CHANGELOG"])
    assert sidebar[: len(GUIDES)] == [f"docs/guides/{name}" for name in GUIDES]

    search_index = (site / "searchindex.js").read_text("utf-8")
    assert all(f'"{page}"' in search_index for page in pages)
    assert "Permission is hereby granted" in (site / "files/LICENSE.html").read_text("utf-8")


def test_each_kind_of_broken_link_is_found(tmp_path):
    shutil.copytree(ROOT / "docs/site", "checkout/docs/site")
    conf = (ROOT / "docs/site/conf.py").read_text(encoding="utf-8")
    files = {
        "docs/site/conf.py": conf + "NAVIGATION = {'All': ['docs/models']}",
        "evdeblur/version.py": "__version__ = '1'",
        "configs/a.yaml": "name: <b>",
        "docs/models.md": "# Models\n\n## St-EDNet's `warp`",
        "docs/stray.md": "# Stray",
        "README.md": (
            "# Front\n\n"
            "[sound](docs/models.md#st-ednets-warp) [sound](configs) [sound](configs/a.yaml)\n"
            "[broken](docs/no-page.md) [broken](docs/models.md#no-heading) [broken](#not-here)\n"
            "[broken](configs/no-file.yaml) [broken](docs/models) ![broken](docs/no-picture.png)\n"
            '<img src="in-html.png">'
        ),
    }
    for name, text in files.items():
        Path("checkout", name).parent.mkdir(exist_ok=True)
        Path("checkout", name).write_text(text)

    built = build_site("checkout", tmp_path)

    assert built.returncode != 0
    for fault in ("no-page.md", "no-heading", "not-here", "no-file.yaml", "no-picture.png"):
        assert fault in built.stderr
    assert "the checkout has no docs/models\n" in built.stderr  # Sphinx finds it, but not GitHub
    assert "stray.md: WARNING: document isn't included in any toctree" in built.stderr
    assert "st-ednets-warp" not in built.stderr
    dead = dead_addresses(tmp_path / "docs")
    assert "in-html.png" in dead
    assert [address for address in dead if address.startswith("files/")] == []
    for page in ("configs.html", "configs/a.yaml.html"):
        assert "&lt;b&gt;" in (tmp_path / "docs/files" / page).read_text("utf-8")
