"""Telling columns that name things (ids, postcodes, phone numbers) from columns that measure them."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from ..readers.cells import currencies
from ..table import Values


class Label(NamedTuple):
    """An id names the row itself. A code may name the row or a group of rows. An address only ever groups them."""

    kind: Literal["id", "code", "address"]
    reason: str


_ROWS = "customer|cust|client|user|member|account|acct|order|invoice|transaction|ticket|patient|student|employee"
_ROWS += "|person|subject|participant|respondent|contact|record|row|case|session|sample|passenger"
_THINGS = f"{_ROWS}|product|item|store|branch|device|movie|vendor|konto|kunde"
_ID = re.compile(rf"^id\b(?! (count|score))|\b({_THINGS})?(id|uuid|guid|identifier|pk)$")
_ROW_ID = re.compile(rf"(id )?({_ROWS})? ?(id|uuid|guid|identifier|pk)?")
_NOT_COUNTED = r"^(?!.*\b(of|per|by|num|n)\b.)(.*\b)?"
_SUFFIX = r"( ?(code|number|no|nr|\d))?$"
_POSTCODE = re.compile(
    rf"{_NOT_COUNTED}(zip|postal|post ?code|plz|postleitzahl|cep|pin ?code|fips|house n[or]){_SUFFIX}"
)
_PHONE = re.compile(rf"{_NOT_COUNTED}(t[eé]l([eé](phone|fon))?|phone|fax|mobile|cell(?= n)){_SUFFIX}")
_CODE = re.compile(rf"{_NOT_COUNTED}(code|ssn|iban|ean|upc|gtin|isbn|sku|barcode|naics|mcc|blz){_SUFFIX}")
_INDEX = r"index|idx|row ?names?|unnamed \d+|index level 0"
_NUMBERED = re.compile(
    rf"^({_THINGS}|{_INDEX})$|^({_ROWS})(no|num)$| num(ber)?$|\b(no|key|ref)$|(#|nummer|(?<![sci])nr)$"
)
_MEASURED = re.compile(
    r"^[a-hj-mo-z] ?\d*$|\b(age|year|day|week|month|time|timestamp|ts|at|date|created|updated|modified|value"
    r"|score|amount|spend|price|income|revenue|sales|total|cost|balance|salary|count|size|bytes|population)\b"
)
_UNSUMMED = re.compile(
    r"\b(age|year|yr|month|mo|since|recency|tenure|scores?|rating|rank|grade|level|index|quality|qual|cond|rate|ratio"
    r"|pct|percent|percentage|per|avg|average|mean|median|temp|temperature|length|width|height|depth|mm|cm"
    r"|day|weekday|week|quarter|hour|minute|speed|pressure|humid|humidity|dir|direction|bmi|lat|latitude|longitude)$"
    r"|^(age|year|yr|mo|avg|average|mean|median|pct|percent)\b|\b(per|since)\b"
)
_YEAR = re.compile(r"(?<!per )\b(year|yr|jahr)\b")
# These start again in each study or batch, so they may repeat.
_SERIAL = re.compile(r"(sample|specimen|subject|participant|respondent|record|row|serial) ?(number|num|no|nr|#)")
_INITIALS_ID = re.compile(r"(?!AID|BID|MID|PAID)[A-Z]{1,2}ID")
_DIGITS = re.compile(r"(\+?[0-9]+)([.,]0)?")
_ENOUGH_ROWS = 20
"""With fewer, all values may differ by chance."""
# Some of the patterns take time quadratic in the length of a name.
_LONGEST_NAME = 200


def words_of(name: str) -> str:
    """customerID, Customer_Id and "customer id." all give "customer id"."""
    spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", name[:_LONGEST_NAME])
    return " ".join(re.findall(r"[^\W\d_]+|\d+|#", spaced.lower()))


def id_label(name: str) -> Label | None:
    """What a name alone says: customer_id names the row, while store_id may group rows."""
    words = words_of(name)
    if not _ID.search(words):
        return None
    return Label("id" if _ROW_ID.fullmatch(words) else "code", "its name says that it is an id")


def _named_like(pattern: str) -> Callable[[str], bool]:
    """A test of whether the words of a column's name hold the pattern."""
    search = re.compile(pattern).search
    return lambda name: bool(search(words_of(name)))


named_like_date = _named_like(r"(date|datum|timestamp)\b|\b(dob|dt|day|at|on|since)$")
named_like_money = _named_like(
    r"price|cost|fee|amount|spend|revenue|sales|charge|paid|total|budget|limit|mrr|preis|betrag"
)
named_like_prose = _named_like(
    r"\b(notes?|comments?|description|remarks?|message|text|review|feedback|address|street)$"
)
named_like_index = _named_like(rf"^({_INDEX})$")
named_like_person = _named_like(r"^(first|last|given|family|middle|full|sur|vor|nach) ?name$")
named_like_name = _named_like(r"(name|rownames)$")


def named_like_amount(name: str) -> bool:
    """Whether a sum of the column may mean something, as one of ages or scores does not."""
    return not _UNSUMMED.search(words_of(name))


def named_like_year(name: str) -> bool:
    return bool(_YEAR.search(words_of(name))) and not named_like_money(name)


def number_label(name: str, column: Values, sample: list[str]) -> Label | None:
    """Whether a column of numbers is no quantity at all."""
    values = column[np.isfinite(column)]
    if not len(values) or values.min() < 0 or (values != np.floor(values)).any() or currencies(" ".join(sample)):
        return None
    words = words_of(name)
    if _POSTCODE.search(words) or (_PHONE.search(words) and values.max() >= 1e6):
        return Label("address", "its name says that it is a postcode or a phone number")
    if _CODE.search(words):
        return Label("code", "its name says that it is a code")
    gaps = np.diff(np.sort(values))
    count, distinct = len(values), 1 + int(np.count_nonzero(gaps))
    # "order number" may count a customer's orders; a repeated account number is far larger than a count.
    if _NUMBERED.search(words) and (distinct >= 0.9 * count > 1 or values.min() >= 1000):
        kind: Literal["id", "code"] = "id" if distinct > min(_ENOUGH_ROWS, count / 3) else "code"
        return Label(kind, "its name and its whole numbers suggest an id")
    if _SERIAL.fullmatch(words) and distinct > _ENOUGH_ROWS:
        return Label("id", "its name says that it is a serial number")
    if _INITIALS_ID.fullmatch(name) and distinct == len(column) >= _ENOUGH_ROWS:
        return Label("id", "its name and its whole numbers suggest an id")
    digits = Counter[str]()
    for text, cells in Counter(sample).items():
        if match := _DIGITS.fullmatch(text.strip()):
            digits[match[1]] += cells
    if 2 * digits.total() <= len(sample) or (_MEASURED.search(words) and name != "X"):  # R calls its row numbers X.
        return None
    if any(text[0] == "0" and len(text) > 2 for text in digits):
        return Label("code", "its numbers have leading zeros")
    if values.max() >= 2**53:
        return Label("code", "its numbers have too many digits for a quantity")
    # An id is on every row, and even steps such as 5, 10, 15 are the settings of an experiment.
    if distinct == len(column) >= _ENOUGH_ROWS and not 1 < gaps.min() == gaps.max():
        # Measurements packed this closely would repeat a value (the birthday problem).
        if count * count / (np.ptp(values) + 1) >= _ENOUGH_ROWS:
            return Label("id", "it numbers the rows: whole numbers, close together and never repeated")
        if values.min() >= 1e8 and len(set(map(len, digits))) == 1:
            return Label("id", "it holds distinct long numbers of one length")
    return None
