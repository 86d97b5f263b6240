"""How one cell of text is read. A missing cell reads as NaN, and an unreadable one as infinity.

The patterns mean the same to Python and to Polars, which applies them to whole columns.
"""

import re
from datetime import date
from math import floor, inf, isfinite, isinf, nan
from unicodedata import normalize

BLANKS = frozenset(
    {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "missing"}
)
"""Missing in any column. In lower case, as are all the words here."""
BLANK = rf"(?i)^\s*(?:(?:{'|'.join(map(re.escape, sorted(BLANKS - {''})))})\s*)?$"

NO_VALUE = BLANKS | {"none", "nil", "unknown", "n.a.", "nat", "-nan", "+nan", ".", "..", "...", "\u2026", ":"}
NO_VALUE |= {"0000-00-00", "0000-00-00 00:00:00"}
NO_VALUE |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!", "#field!", "#error!"}
"""Missing among numbers, booleans and dates. Among categories, "none" is an answer."""

BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "ja", "wahr", "oui", "vrai", "sí", "verdadero", "1"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "nein", "falsch", "non", "faux", "falso", "0"], 0.0),
}

CURRENCY = r"(?:R|US|CA?|AU?|NZ|HK)?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr|zł|Kč"
NEGATIVE = "(?:^|[^-.,])[-\u2212(]"
"""Not the dash of 12,- or 12.-, which stands for no cents."""
NUMERIC_DATE = r"([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4}|[0-9]{2})"
CLOCK = r"(?:T|,? +)([01]?[0-9]|2[0-4]):([0-5][0-9])(?::([0-9]{2}(?:\.[0-9]+)?))? ?([AaPp][Mm])? ?(?:Z|[A-Z]{3,4})?"
CLOCK += r"(?:([-+][0-9]{1,2}):?([0-9]{2})?)?$"
LONGEST_VALUE = 100
"""No amount or date is longer. Longer cells never meet the patterns, some of which take quadratic time."""
SECONDS_PER_DAY = 86_400
EPOCH = date(1970, 1, 1).toordinal()
REAL_DAYS = (date(2, 1, 1).toordinal() - EPOCH, date(9999, 1, 1).toordinal() - EPOCH)
"""Databases write the years 1 and 9999 for "never"."""


def _amount_pattern(decimal: str, group: str) -> str:
    """A number as people write it: grouped digits, a currency or a percent sign, brackets for a debit."""
    group, sign = f"[{group} '\u2019\u00a0\u202f]", "[-+\u2212]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2}})*(?:{group}[0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{decimal}](?:[0-9]*|[-\u2013]{{1,2}}))?|[{decimal}][0-9]+)"
    before, after = rf"(?:(?:{CURRENCY})\s*)?", rf"(?:\s*(?:{CURRENCY}|%))?"
    signed = f"(?:{sign}?{before}|{before}{sign}){digits}{after}|{before}{digits}-{after}"
    return rf"^(?:{signed}|{before}\({before}{digits}{after}\))$"


AMOUNT = {False: _amount_pattern(".", ","), True: _amount_pattern(",", ".")}
NOT_DIGIT = {False: "[^0-9.]", True: "[^0-9,]"}
_PLAIN = {
    comma: re.compile(rf"[-+]?(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?")
    for comma, mark in ((False, "."), (True, ","))
}
_ACCOUNTING_ZERO = re.compile(rf"(?:{CURRENCY})\s*-|-\s*(?:{CURRENCY})")
_DURATION = re.compile(r"(?:(-?[0-9]+) days?,? \+?)?([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?")
# Statistical offices put letters after a figure, in this order: b for a break, e for an estimate, p for provisional.
_FLAGGED = re.compile(r"(:|-?[0-9.,]+) (?=.)b?c?d?e?f?n?p?r?u?z?")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
"""East Asian keyboards type digits and signs of their own, in the order of ASCII."""
_WHOLE = re.compile(r"([0-9]+)(?:[.,]0)?")
_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october"]
_MONTHS += ["november", "december"]
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_YEAR_FIRST = re.compile(r"([0-9]{4})(?:[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})|-([0-9]{2})|([0-9]{2})([0-9]{2}))")
_WORDED = re.compile(
    r"(?:[a-z]+,? )??(?:([0-9]{1,2})(?:st|nd|rd|th|\.)?[- /]?)?([a-z]{3,9})\.?"
    r"(?:[- /]([0-9]{1,2})(?:st|nd|rd|th)?)?,?[- /]?([0-9]{4}|(?<![0-9])[0-9]{2})"
)


def as_text(cell: object) -> str | None:
    """A JSON value as the text that a CSV file would hold."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return None if cell != cell else repr(cell).removesuffix(".0")
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def category_key(text: str | None) -> str:
    """What makes two cells the same category. Missing cells share the empty key."""
    key = (text or "").rstrip("\0").strip().lower()
    if key in BLANKS:
        return ""
    key = normalize("NFKC", key).replace("\u2019", "'").rstrip(".") or key
    whole = _WHOLE.fullmatch(key)  # A spreadsheet saves 01067 as 1067, and pandas as 1067.0.
    return whole[1].lstrip("0") or "0" if whole else key


def currencies(text: str) -> frozenset[str]:
    """The currencies that `text` names, by symbol where they have a common one."""
    symbols = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£"}
    return frozenset(symbols.get(mark, mark) for mark in re.findall(CURRENCY, text))


def read_boolean(text: str) -> float:
    word = text.strip().lower()
    return nan if word in NO_VALUE else BOOLEANS.get(word.removesuffix(".0"), inf)


def read_number(text: str, decimal_comma: bool) -> float:
    text = text.strip()
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    if _PLAIN[decimal_comma].fullmatch(text):
        return float(text.replace(",", "."))
    if len(text) > LONGEST_VALUE:
        return inf
    if re.match(AMOUNT[decimal_comma], text):
        size = float(re.sub(NOT_DIGIT[decimal_comma], "", text).replace(",", "."))
        return (-size if re.search(NEGATIVE, text) else size) / (100 if "%" in text else 1)
    if duration := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = map(float, duration.groups("0"))
        return days * SECONDS_PER_DAY + 60 * (60 * hours + minutes) + seconds
    if text[-2:].lower() in ("am", "pm") and re.match(CLOCK, f" {text}"):
        return read_clock(f" {text}")
    if _ACCOUNTING_ZERO.fullmatch(text):
        return 0.0
    if flagged := _FLAGGED.fullmatch(text):
        return read_number(flagged[1], decimal_comma)
    return nan if text.lower() in NO_VALUE else inf


def read_date(text: str, day_first: bool) -> float:
    """Days since 1970-01-01 UTC."""
    text = text.strip()
    clock = len(text) <= LONGEST_VALUE and re.search(CLOCK, text)
    if not clock:
        return read_day(text, day_first)
    return read_day(text[: clock.start()], day_first) + read_clock(clock[0]) / SECONDS_PER_DAY


def read_day(text: str, day_first: bool) -> float:
    if len(text) > LONGEST_VALUE:
        return inf
    text = text.lower()
    month: str | int
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = [*filter(None, match.groups()), "1"][:3]
    elif match := re.fullmatch(NUMERIC_DATE, text):
        day, month, year = match.groups() if day_first else match.group(2, 1, 3)
    elif match := _WORDED.fullmatch(text):
        day, month, year = match[1] or match[3] or "1", _MONTH_NUMBERS.get(match[2], 0), match[4]
    else:
        return nan if text in NO_VALUE else inf
    century = 0 if len(year) == 4 else 2000 if year < "50" else 1900
    try:
        days = date(century + int(year), int(month), int(day)).toordinal() - EPOCH
    except ValueError:
        return nan if text in NO_VALUE else inf
    return float(days) if REAL_DAYS[0] <= days < REAL_DAYS[1] else nan


def read_clock(text: str) -> float:
    """Seconds since midnight UTC, from the part of a date that `CLOCK` matches."""
    match = re.match(CLOCK, text)
    if not match:
        return 0.0
    hour, minute, second, half, zone_hours, zone_minutes = match.groups("")
    hours = int(hour) % 12 + (12 if half.lower() == "pm" else 0) if half else int(hour)
    zone = 60 * int(zone_hours) + int(zone_hours[0] + (zone_minutes or "0")) if zone_hours else 0
    return 60 * (60 * hours + int(minute) - zone) + float(second or 0)


def is_value(text: str) -> bool:
    """Whether a cell is a number or a date, in either notation."""
    return bool(text) and any(
        isfinite(read(text, european)) for read in (read_number, read_date) for european in (False, True)
    )


def is_word(text: str) -> bool:
    """Whether a cell is neither a value nor missing."""
    return isinf(read_number(text, False)) and not is_value(text)


def date_text(days: float) -> str:
    """The ISO date on which a value of `read_date` falls."""
    return date.fromordinal(min(max(EPOCH + floor(days), 1), date.max.toordinal())).isoformat()
