"""The Jinja environment. It escapes everything, and no template marks a post's text as safe."""

import re
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.loaders import ChoiceLoader

from deadpan.analytics import wording
from deadpan.analytics.pages.chart import Chart, legend
from deadpan.analytics.periods import UNITS

_PACKAGE = "deadpan.analytics.pages"
_WEB_ADDRESS = re.compile(r"https?://[^\s\x00-\x1f]+\Z", re.IGNORECASE)

STYLE = (files(_PACKAGE) / "static" / "page.css").read_text(encoding="utf-8")


def environment(*packages: str) -> Environment:
    """With the shared templates, and those of `packages`."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, _PACKAGE)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(wording=wording, Chart=Chart, legend=legend, UNITS=UNITS)
    templates.filters.update(
        number="{:,}".format,
        percent="{:.0%}".format,
        place="{:.2f}%".format,
    )
    templates.tests["web_address"] = lambda url: bool(url and _WEB_ADDRESS.match(url))
    return templates
