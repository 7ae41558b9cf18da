"""A MkDocs hook: a link to a file or folder outside docs/, such as an example, leads to a page that shows it.

The manual's links are relative, so they work in a clone. The site has no repository to point to instead.
"""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
LINK = re.compile(r"\]\((\.\./[^)#\s]+)\)")


def outside_target(page, link):
    """What `link` on `page` names, if that exists outside docs/. MkDocs itself reports a broken link."""
    target = (DOCS / page.src_uri).parent.joinpath(link).resolve()
    return target if target.exists() and not target.is_relative_to(DOCS) else None


def page_of(target):
    return f"source/{target.relative_to(ROOT)}.md"


def listing(path):
    return f"## {path.name}\n\n````{path.suffix[1:]}\n{path.read_text()}````\n"


def on_files(files, config):
    pages = files.documentation_pages()
    targets = {outside_target(page, link) for page in pages for link in LINK.findall(page.content_string)}
    for target in targets - {None}:
        paths = sorted(path for path in target.iterdir() if path.is_file()) if target.is_dir() else [target]
        text = "\n".join([f"# {target.relative_to(ROOT)}\n", *map(listing, paths)])
        files.append(File.generated(config, page_of(target), content=text))


def on_page_markdown(markdown, page, **_):
    def redirect(match):
        target = outside_target(page.file, match[1])
        return f"]({os.path.relpath(page_of(target), Path(page.file.src_uri).parent)})" if target else match[0]

    return LINK.sub(redirect, markdown)
