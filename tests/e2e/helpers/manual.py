"""The README and the docs as data: their code blocks, links, headings and tables."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from support import ROOT

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


@cache
def tokens(page: str) -> list[Token]:
    return MarkdownIt().enable("table").parse((ROOT / page).read_text())


def blocks(page: str, *languages: str) -> list[Block]:
    """The page's fenced and indented code blocks in `languages`, or all if none is given."""
    return [
        Block(page, token.map[0] + 1, token.info, token.content)
        for token in tokens(page)
        if token.type in ("fence", "code_block") and (token.info in languages or not languages)
    ]


def spans(page: str) -> list[Token]:
    """The page's inline elements, such as links and code in backquotes."""
    return [child for token in tokens(page) for child in token.children or []]


def links(page: str) -> list[str]:
    found = (span.attrs.get("href") or span.attrs.get("src") for span in spans(page))
    return [str(link) for link in found if link]


def anchors(page: str) -> set[str]:
    """The anchors that GitHub makes from the page's headings."""
    titles = (b.content for a, b in pairwise(tokens(page)) if a.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def last_cells(page: str) -> list[str]:
    """The last cell of each row of each table."""
    all_ = tokens(page)
    return [all_[i - 2].content for i, token in enumerate(all_) if token.type == "tr_close"]
