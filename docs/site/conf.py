"""How Sphinx builds the manual as a site. `make docs` runs it, with the checkout as its source.

The pages are plain Markdown that GitHub shows too, so all that only the site needs is here.
"""

import glob
import runpy
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(HERE))  # for linked_files.py

# The sidebar. Sphinx refuses a page that is not listed here.
NAVIGATION = {
    "Guides": [
        "docs/guides/cmta",
        "docs/guides/stednet",
        "docs/guides/your-paper",
        "docs/guides/cluster",
        "docs/guides/your-camera",
    ],
    "Reference: research": [
        "docs/models",
        "docs/datasets",
        "docs/training",
        "docs/gpu",
        "docs/evaluation",
        "docs/reproduce",
        "docs/figures",
        "docs/simulation",
        "docs/small-scale",
    ],
    "Reference: your camera": [
        "docs/recordings",
        "docs/calibration",
        "docs/cameras",
        "docs/weights",
    ],
    "Reference: code": [
        "docs/configuration",
        "docs/python",
        "docs/extending",
        "docs/architecture",
    ],
    "About": ["docs/glossary", "docs/status", "CHANGELOG"],
}

project = "evdeblur"
release = runpy.run_path(str(ROOT / "evdeblur" / "version.py"))["__version__"]
extensions = ["myst_parser", "linked_files"]

root_doc = "README"
source_suffix = {".md": "markdown"}
# Sphinx would otherwise walk through datasets/, runs/ and the environment.
exclude_patterns = [
    glob.escape(path.name)
    for path in ROOT.iterdir()
    if path.name not in ("README.md", "CHANGELOG.md", "docs")
]
exclude_patterns.append("docs/examples")

myst_heading_anchors = 6  # every heading can be linked to, by the anchor that GitHub gives it
smartquotes = False  # it would turn --option into a dash
highlight_language = "text"
# Neither breaks a page: code that cannot be coloured, and a heading that skips a level.
suppress_warnings = ["misc.highlighting_failure", "myst.header"]

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_use_index = False


def add_navigation(_app, page, source):
    if page != root_doc:
        return
    for caption, pages in NAVIGATION.items():
        entries = "\n".join(pages)
        source[0] += f"\n\n```{{toctree}}\n:hidden:\n:caption: '{caption}'\n\n{entries}\n```\n"


def add_index(app, error):
    """A web server shows index.html as the front page."""
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("build-finished", add_index)
