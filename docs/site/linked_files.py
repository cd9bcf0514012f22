"""A Sphinx extension: a link to a file or folder of the checkout shows it, as on GitHub.

Sphinx alone would offer the file as a download, and refuse the folder.
"""

import html
import os
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.util import logging

# The files that are shown, by their ending. Any other, such as a notebook, stays a download.
LANGUAGES = {
    ".py": "python",
    ".yaml": "yaml",
    ".cff": "yaml",
    ".toml": "toml",
    ".sh": "sh",
    ".slurm": "sh",
    ".txt": "text",
    "": "text",
}

logger = logging.getLogger(__name__)
linked: set[Path] = set()  # from the root of the checkout


def is_shown(path):
    return path.is_file() and path.suffix in LANGUAGES and not path.name.startswith(".")


def page_of(path):
    return f"files/{path.as_posix()}"


def link_to_a_path(node):
    """Whether the link is one that MyST found no page of the manual for."""
    if isinstance(node, addnodes.download_reference):
        return True
    if isinstance(node, addnodes.pending_xref):
        return node.get("refdomain") is None and node.get("myst_link_uri", False)
    return False


def redirect_links(app, doctree):
    page = app.env.docname
    for link in list(doctree.findall(link_to_a_path)):
        target = Path(os.path.normpath((app.srcdir / page).parent / link["reftarget"]))
        if not target.exists() or not target.is_relative_to(app.srcdir):
            logger.warning("the checkout has no %s", link["reftarget"], location=link)
        elif target.is_dir() or is_shown(target):
            path = target.relative_to(app.srcdir)
            linked.add(path)
            address = app.builder.get_relative_uri(page, page_of(path))
            link.replace_self(nodes.reference("", "", *link[0].children, refuri=address))


def highlighted(app, file):
    text = file.read_text(encoding="utf-8")
    return app.builder.highlighter.highlight_block(text, LANGUAGES[file.suffix])


def pages_of_linked_files(app):
    """A folder's page shows all of its files, one below the other."""
    for path in sorted(linked):
        target = app.srcdir / path
        title = html.escape(path.as_posix())
        body = f"<h1>{title}</h1>"
        if target.is_dir():
            for file in sorted(filter(is_shown, target.rglob("*"))):
                name = html.escape(file.relative_to(target).as_posix())
                body += f"<h2>{name}</h2>{highlighted(app, file)}"
        else:
            body += highlighted(app, target)
        yield page_of(path), {"title": title, "body": body}, "page.html"


def setup(app):
    app.connect("doctree-read", redirect_links, priority=100)  # before Sphinx collects downloads
    app.connect("html-collect-pages", pages_of_linked_files)
