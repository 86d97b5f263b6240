"""Telling columns that name things (ids, postcodes, phone numbers) from columns that measure them."""

import re
from typing import Literal, NamedTuple

import numpy as np

from .columns import Values


class Label(NamedTuple):
    """An id should differ on every row; a code may group rows."""

    kind: Literal["id", "code"]
    reason: str


_THINGS = "customer|cust|client|user|member|account|acct|order|invoice|transaction|ticket|patient|student|employee"
_THINGS += "|person|subject|participant|respondent|contact|record|row|case|session|product|item|store|device|sample"
_ID = re.compile(rf"^id\b(?! (count|score))|\b({_THINGS})?(id|uuid|guid|identifier|pk)$")
_CODE = re.compile(
    r"^(?!.*\b(of|per|by|num|n)\b.)(.*\b)?(zip|zip ?code|postal|post ?code|plz|postleitzahl|cep|pin ?code|fips"
    r"|code|(tele)?phone|telefon|tel|fax|ssn|iban|ean|upc|gtin|isbn|sku|barcode|naics|mcc)( ?(number|no|nr|\d))?$"
    r"|^(mobile|cell)( number| no)?$"
)
_NUMBERED = re.compile(
    rf"^({_THINGS}|index|idx|unnamed \d+|column 1|index level 0|#|)$|\b(number|num|no|nr|key|ref|#)$|nummer$"
)
_MEASURED = re.compile(
    r"^[a-z] ?\d*$|\b(age|year|day|week|month|time|timestamp|ts|at|date|value|score|amount|spend|price"
    r"|income|revenue|sales|total|cost|balance|salary|count|size|bytes|population)\b"
)
_DATED = re.compile(r"date\b|\b(datum|dob|dt|day|at|on|since)$")
_PROSE = re.compile(r"\b(notes?|comments?|description|remarks?|message|text|review|feedback|address|street)$")
_ENOUGH_ROWS = 20


def _words(name: str) -> str:
    """customerID, Customer_Id and "customer id." all give "customer id"."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+|#", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()))


def named_like_id(name: str) -> bool:
    return bool(_ID.search(_words(name)))


def named_like_date(name: str) -> bool:
    return bool(_DATED.search(_words(name)))


def named_like_prose(name: str) -> bool:
    return bool(_PROSE.search(_words(name)))


def named_like_name(name: str) -> bool:
    return _words(name).endswith("name")


def number_label(name: str, values: Values, sample: list[str]) -> Label | None:
    """Whether a column of numbers, given without its missing cells, is no quantity at all."""
    if not len(values) or not all(re.fullmatch(r"\+?[0-9][0-9 ]*", text.strip()) for text in sample):
        return None
    words = _words(name)
    if _CODE.search(words):
        return Label("code", "its name says that it is a code")
    if sum(bool(re.match(r"0[0-9]{2}", text)) for text in sample) and not _MEASURED.search(words):
        return Label("code", "its numbers have leading zeros")
    count, distinct = len(values), 1 + np.count_nonzero(np.diff(np.sort(values)))
    if _NUMBERED.search(words) and count > 1 and _numbers_rows(words, values, distinct):
        return Label("id", "its name and its distinct whole numbers suggest an id")
    if _MEASURED.search(words) and name != "X":  # R calls its row numbers X
        return None
    if distinct == count >= _ENOUGH_ROWS:
        # Measurements packed this closely would repeat a value (the birthday problem).
        if count * count / (2 * (np.ptp(values) + 1)) >= _ENOUGH_ROWS / 2:
            return Label("id", "it numbers the rows: whole numbers, close together and never repeated")
        if values.min() >= 1e8 and len({len(text) for text in sample}) == 1:
            return Label("id", "it holds distinct long numbers of one length")
    return None


def _numbers_rows(words: str, values: Values, distinct: int) -> bool:
    if words == "column 1":  # Unnamed: a row number, or the first measurement of a file with no header.
        return distinct == len(values) and values.min() <= 1 and np.ptp(values) == distinct - 1
    # "order number" may count a customer's orders; a repeated account number is far larger than a count.
    return distinct >= 0.9 * len(values) or (distinct > _ENOUGH_ROWS and values.min() >= 1000)
