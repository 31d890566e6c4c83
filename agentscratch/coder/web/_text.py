"""Work out a page's character set, and turn its HTML into Markdown."""

import codecs
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from agentscratch._runtime.extras import install_hint
from agentscratch._runtime.failures import ToolError
from agentscratch._runtime.text import decode

# These old labels are used in practice for a larger character set than the one they name.
_MEANT = {
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
    "gb2312": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_IN_HEADER = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.I)
_IN_PAGE = re.compile(r"""<(?:meta|\?xml)[^>]*?(?:charset|encoding)\s*=\s*["']?([\w.:-]+)""", re.I)


def page_text(body: bytes, content_type: str) -> str:
    """We ask in the order that browsers do: a byte order mark, the header, the page's declaration.

    Failing those it is UTF-8 if it reads as such, and otherwise Windows-1252.
    """
    if body.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return decode(body, "replace")
    labels = _IN_HEADER.findall(content_type)
    if not re.match(r"text/(plain|markdown)|application/json", content_type, re.I):
        declared = _IN_PAGE.findall(body[:4096].decode("latin-1"))
        labels += [name for name in declared if "16" not in name]  # or we could not have read it
    for label in labels:
        with suppress(LookupError, ValueError):
            name = codecs.lookup(label).name
            if name != "punycode":  # no character set, and very slow
                return body.decode(_MEANT.get(name, name), "replace")
    with suppress(UnicodeDecodeError):
        text = codecs.getincrementaldecoder("utf-8")().decode(body)  # it may be cut in mid-letter
        if not text.isascii():
            return text
    return body.decode("cp1252", "replace")


# markdownify does the conversion. First we remove what a reader would not see, and make links
# whole, so that the model can follow them. Escaping is off: `max\_steps` would be copied into code
# as it is.
def markdown(html: str, url: str) -> str:
    "The readable part of a page at `url`."
    try:
        from bs4 import BeautifulSoup
        from markdownify import MarkdownConverter
    except ImportError:
        raise ToolError(f"Reading HTML needs markdownify. {install_hint('coder')}") from None
    # lxml closes the tags that HTML lets authors leave open. The doctype stops bs4 from warning
    # about a page that looks like XML, or like a file's name.
    soup = BeautifulSoup("<!DOCTYPE html>" + re.sub(r"^\s*<\?xml[^>]*>", "", html), "lxml")
    with suppress(ValueError):
        url = urljoin(url, str(base["href"])) if (base := soup.find("base", href=True)) else url
    for tag in soup.find_all(["script", "style", "template", "svg"]):
        tag.extract()
    for tag in soup.find_all(["a", "img"]):
        name = "href" if tag.name == "a" else "src"
        target = str(tag.attrs.pop(name, "")).strip()
        with suppress(ValueError):
            if target and not target.lower().startswith(("data:", "javascript:", "#")):
                tag[name] = urljoin(url, target)
    plain: dict[str, Any] = {"escape_underscores": False, "escape_asterisks": False}
    try:
        text = MarkdownConverter(heading_style="ATX", bullets="-", **plain).convert_soup(soup)
    except (RecursionError, ValueError):  # nested hundreds deep, or with absurd attributes
        text = soup.get_text("\n")
    return str(text).strip()


# Text that is not HTML is passed on as it is. A server's label is often missing or vague, and then
# we look at the content.
def readable(body: bytes, content_type: str, url: str) -> str:
    "A response's body as text for a model. Raises `ToolError` if it is not text."
    kind, text = content_type.partition(";")[0].strip().lower(), page_text(body, content_type)
    is_media = kind.startswith(("image/", "audio/", "video/", "font/")) and "xml" not in kind
    if is_media or body.startswith(b"%PDF") or "\0" in text[:4096]:
        what = kind[:60] or "binary data"
        raise ToolError(f"This is {what}, not text. Download it some other way if you need it.")
    looks_like_html = not kind and re.match(r"\s*<(!doctype html|html)", text, re.I)
    return markdown(text, url) if "html" in kind or looks_like_html else text
