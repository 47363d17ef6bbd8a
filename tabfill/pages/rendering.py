"""Fill a page's template. Every text is escaped."""

import re

import jinja2
from markupsafe import Markup, escape

from tabfill.pages.text import short


def render(template: str, **contents: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tabfill", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"short": short, "with_flags": _with_flags}
    return environment.get_template(template).render(contents)


def _with_flags(text: str) -> Markup:
    """A flag must not break at its hyphens."""
    return Markup(re.sub(r"(?<![\w-])--[a-z][a-z-]*", r"<code>\g<0></code>", str(escape(text))))
