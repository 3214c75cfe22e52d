"""Markdown to a manual page: headings, paragraphs, code blocks, and tables of a term and its meaning."""

import textwrap
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from pipectl import __version__

_DATE = "2027-01-03"  # fixed, so that the pages change only when their content does
_ESCAPES = str.maketrans(
    {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq", "~": r"\(ti", "^": r"\(ha"}
)


def manual(name: str, section: int, purpose: str, markdown: str) -> str:
    lines = [f'.TH {name.upper()} {section} {_DATE} "pipectl {__version__}"', ".nh", ".ad l"]
    lines += [".SH NAME", rf"{name} \- {purpose}"]
    for block in SyntaxTreeNode(MarkdownIt().enable("table").parse(markdown)).children:
        if block.type in ("paragraph", "fence") and block.previous_sibling and block.previous_sibling.type != "heading":
            lines.append(".PP")
        lines += _block(block)
    return "\n".join(lines) + "\n"


def _block(block: SyntaxTreeNode) -> Iterator[str]:
    match block.type:
        case "heading":
            title = block.children[0].content
            yield f".SH {title.upper()}" if block.tag == "h2" else f".SS {title.translate(_ESCAPES)}"
        case "paragraph":
            yield from _filled(_inline(block))
        case "fence":
            yield from [".EX", *(_as_text(line.translate(_ESCAPES)) for line in block.content.splitlines()), ".EE"]
        case "table":
            for term, meaning in (row.children for row in block.children[1].children):
                yield from [".TP", _as_text(_inline(term)), *_filled(_inline(meaning))]
        case _:
            raise ValueError(f"a manual page cannot hold a Markdown {block.type}")


def _inline(node: SyntaxTreeNode) -> str:
    text = "".join(map(_inline, node.children)) if node.children else node.content.translate(_ESCAPES)
    forms = {"softbreak": " ", "code_inline": rf"\fB{text}\fR", "strong": rf"\fB{text}\fR", "em": rf"\fI{text}\fR"}
    return forms.get(node.type, text)


def _filled(text: str) -> Iterator[str]:
    return map(_as_text, textwrap.wrap(text, 76, break_long_words=False, break_on_hyphens=False))


def _as_text(line: str) -> str:
    """A line that starts with a dot would be a request."""
    return rf"\&{line}" if line.startswith(".") else line
