"""A rule, such as `Valid/acc<0.5`. It is parsed, and never run as code."""

import operator
import re
from typing import Any

from ..display import format_value
from ..errors import ReportingError

_COMPARISONS = {
    "<": (operator.lt, "below"),
    "<=": (operator.le, "at most"),
    ">": (operator.gt, "above"),
    ">=": (operator.ge, "at least"),
    "==": (operator.eq, "equal to"),
    "!=": (operator.ne, "other than"),
}
_RULE = re.compile(r"""([^<>=!'"`;]+)(<=|>=|==|!=|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)""")


class Rule:
    """A metric's name or pattern, a comparison and a number, as `text` gives them. Raises ReportingError if not."""

    def __init__(self, text: str) -> None:
        found = _RULE.fullmatch(text.strip())
        if not found or re.search(r"\s(and|or|[-+*/%])\s|__\w+__", found[1]):
            raise ReportingError(
                f"The rule {text!r} can't be read. A rule is a metric, one of {' '.join(_COMPARISONS)}, and a number, "
                "as in 'Valid/acc<0.5'. Quote it in a shell."
            )
        self.pattern, self._limit = found[1].strip(), float(found[3])
        self._compare, self._words = _COMPARISONS[found[2]]
        self.text = f"{self.pattern}{found[2]}{self._limit!r}"

    def holds_for(self, value: Any) -> bool:
        """Whether `value` is a number that meets the rule. NaN meets none."""
        return type(value) in (float, int, bool) and value == value and self._compare(value, self._limit)

    def describe(self, value: float) -> str:
        """Such as `0.4, below 0.5`, with all the digits of a `value` that would look the same as the limit."""
        shown, limit = format_value(value), f"{self._limit:.15g}"
        return f"{value if shown == format_value(self._limit) else shown}, {self._words} {limit}"
