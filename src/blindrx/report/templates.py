"""The pages' templates. Everything that is put into one is escaped."""

from functools import cache
from typing import Any

import jinja2

from blindrx.errors import printable
from blindrx.report.wording import figure


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("blindrx.report", "pages"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"figure": figure, "printable": printable}
    return environment


def render(page: str, **values: Any) -> str:
    return _environment().get_template(f"{page}.html.jinja").render(**values)
