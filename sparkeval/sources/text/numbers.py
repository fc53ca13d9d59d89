"""Numbers as people write them: either decimal mark, grouped thousands, a currency or a percent sign."""

import pyarrow as pa
import pyarrow.compute as pc

UNITS = "%$€£¥"
UNIT = f"[{UNITS}]"
_SPACES = " \u00a0\u202f"
_GAPS = _SPACES + "'\u2019"
_MINUS = "\u2212"
_FULL_WIDTH = {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789+-.,%/:"}
_LEAD = r"[1-9]\d{0,2}"
# With a greater exponent than a double has, text such as 12e345 is a code.
_EXPONENT = r"[eE](?:[-+]?(?:[0-2]?\d?\d|30[0-8])|-3[0-2]\d)"


def _number_regex(digits: str, accounting: bool = True) -> str:
    """Allow a sign and a unit. `accounting` adds (1.50) and 1.50-, which on an integer more often indicate a code."""
    sign, currency, unit = f"[-+{_MINUS}]?", f"(?:[$€£¥][{_SPACES}]?)?", f"(?:[{_SPACES}]?{UNIT})?"
    signed = f"(?:{sign}{currency}|{currency}{sign})(?:{digits}){unit}"
    debit = rf"\({currency}(?:{digits}){unit}\)|(?:{digits})-"
    return f"^(?:{signed}|{debit})$" if accounting else f"^{signed}$"


def _fraction(mark: str, thousands: str) -> str:
    plain = _number_regex(rf"(?:\d*|{_LEAD}(?:[{thousands}{_GAPS}]\d{{3}})+)[{mark}]\d+|\d+[{mark}]")
    return rf"{plain}|^[-+{_MINUS}]?(?:\d*[{mark}]\d+|\d+[{mark}]){_EXPONENT}$"


# Most patterns are named by an example. A cell gets the first pattern that it matches.
PATTERNS = {
    "whole": _number_regex(rf"0|[1-9]\d{{0,17}}|{_LEAD}(?:[{_GAPS}]\d{{3}}){{1,5}}", accounting=False),
    "1.234": _number_regex(rf"{_LEAD}\.\d{{3}}"),
    "1.5": _fraction(".", ","),
    "1,234": _number_regex(rf"{_LEAD},\d{{3}}"),
    # This may also be a list of two codes. A sign, a unit or a zero that no code would have makes it a fraction.
    "1,2": r"^(?:[1-9]\d*,(?:0|[1-9]\d*)|0,\d)$",
    "1,5": _fraction(",", "."),
    "1,234,567": _number_regex(rf"{_LEAD}(?:,\d{{3}}){{2,5}}"),
    # Allowing three points would also match IP addresses.
    "1.234.567": _number_regex(rf"{_LEAD}(?:\.\d{{3}}){{2}}"),
    "1e5": rf"^[-+]?(?:\d+{_EXPONENT}|(?i:inf|infinity))$",
    "long": r"^[-+]?[1-9]\d+$",
    "007": r"^0\d+$",
}
# The patterns that occur only with one decimal mark, and those that mean something else under each.
ONLY_WITH = {".": {"1.5", "1,234,567"}, ",": {"1,2", "1,5", "1.234.567"}}
EITHER_MARK = {"1.234", "1,234"}
FRACTIONS = {".": {"1.5", "1.234", "1e5"}, ",": {"1,2", "1,5", "1,234", "1e5"}}


def half_width(cells: pa.Array) -> pa.Array:
    """The cells with plain digits and signs in place of the full-width ones that East Asian keyboards give."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        for wide, plain in _FULL_WIDTH.items():
            cells = pc.replace_substring(cells, wide, plain)
    return cells


def readable_with(mark: str) -> set[str]:
    return {"whole", "1e5", "long"} | EITHER_MARK | ONLY_WITH[mark]


def to_numbers(cells: pa.Array, kind: pa.DataType, mark: str) -> pa.Array:
    """Parse the cells. Each is rounded only once, so a float that was written in full is read back exactly."""
    if pc.any(pc.match_substring_regex(cells, "[^-0-9.e]|-$" if mark == "." else "[^-0-9]|-$")).as_py():
        thousands = "," if mark == "." else "."
        cells = pc.replace_substring_regex(cells, f"[{thousands}{_GAPS}$€£¥+]", "")
        cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
        for written, plain in ((",", "."), (_MINUS, "-"), ("%", "e-2")):
            cells = pc.replace_substring(cells, written, plain)
    return cells.cast(kind)
