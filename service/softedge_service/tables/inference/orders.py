"""Recognising categories that have an order: survey answers, sizes, and numbered answers or ranges."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..readers.cells import category_key

# Two values are as far apart with an order as without one.
_LEAST_LEVELS = 3
_NO_ANSWER = re.compile(
    r"(i )?(don't|dont|do not) know|not sure|unsure|unknown|no (answer|opinion|response)|not applicable"
    r"|does not apply|refused|prefer not to (say|answer)"
)
# Scales with two poles. An answer is a pole, perhaps after a degree, or the middle.
_POLES = (
    ("disagree", "agree"),
    ("dissatisfied", "satisfied"),
    ("unsatisfied", "satisfied"),
    ("unlikely", "likely"),
    ("unimportant", "important"),
    ("unhappy", "happy"),
    ("uncomfortable", "comfortable"),
    ("unfavorable", "favorable"),
    ("inaccurate", "accurate"),
    ("difficult", "easy"),
    ("negative", "positive"),
    ("disapprove", "approve"),
    ("oppose", "support"),
    ("dislike", "like"),
    ("worse", "better"),
    ("bad", "good"),
    ("poor", "good"),
    ("low", "high"),
)
_DEGREES = ["slightly", "somewhat", "tend to", "moderately", "fairly", "mostly", "", "very", "much", "strongly"]
_DEGREES += ["extremely", "completely", "totally"]
_MIDDLE = re.compile(r"neutral|undecided|neither\b.*|medium|med|mid|moderate|average|normal|fair|ok|(about the )?same")
# Scales that only rise. A bar joins the spellings of one step.
_LADDERS = (
    "never, almost never|very rarely, rarely|seldom, occasionally, sometimes, about half the time, often|frequently, "
    "very often|very frequently, usually|most of the time, almost always, always",
    "never, yearly|annually, quarterly, monthly, fortnightly, weekly, daily",
    "terrible, very poor, poor|bad, below average, fair, average|ok|satisfactory, above average, good, very good, "
    "great, excellent, outstanding",
    "none|not at all, very little, a little|minimal, mild|low|minor, some|somewhat, moderate|medium|a moderate amount, "
    "a lot|high|major, severe|very high|a great deal, very severe|critical|urgent|extreme",
    "xxs, xs|extra small|very small, s|small, m|medium, l|large, xl|extra large|very large, xxl|2xl, xxxl|3xl",
    "novice, beginner, intermediate, advanced, expert",
)
# Such as "not at all important" to "extremely important", with any one adjective.
_INTENSITIES = ["not at all", "not", "not very", "not so", "slightly", "a little", "somewhat", "moderately"]
_INTENSITIES += ["fairly", "quite", "", "very", "extremely"]
_NUMBER = r"[$€£]?([0-9][0-9,]*(?:\.[0-9]+)?)(k?)"
_NUMBERED = re.compile(r"\(?([0-9]{1,2})(?: ?[-=:.)] ?| \()[^\W\d].*|([0-9]{1,2})")
_RANGE = re.compile(rf"[\[(]?{_NUMBER} ?(?:-|\u2013|to|, ) ?{_NUMBER}[\])]?(?: [a-z ]+)?")
_BELOW = re.compile(rf"(?:<=?|under|below|less than|up to) ?{_NUMBER}(?: [a-z ]+)?")
_ABOVE = re.compile(rf"(?:>=?|over|above|more than) ?{_NUMBER}(?: [a-z ]+)?")
_FROM = re.compile(rf"{_NUMBER}(?: ?\+(?: [a-z ]+)?|(?: [a-z]+)? (?:or|and) (?:more|over|older|above|up))")
_LONGEST_ANSWER = 80
"""A longer text is no answer on a scale."""


class Order(NamedTuple):
    levels: list[str]
    """From low to high."""
    no_answers: list[str]
    """Values such as "Don't know", which are on no scale."""


def order_of(values: Sequence[str]) -> Order | None:
    """The order of a column's distinct values, if all of them are steps of one scale."""
    if any(len(value) > _LONGEST_ANSWER for value in values):
        return None
    answers = {" ".join(category_key(value).replace("_", " ").split()): value for value in values}
    no_answers = [answers.pop(key) for key in list(answers) if _NO_ANSWER.fullmatch(key)]
    if len(answers) >= _LEAST_LEVELS:
        for ranking in (_between_poles, _on_a_ladder, _by_intensity, _by_number):
            ranks = ranking(list(answers))
            if ranks and len(set(ranks.values())) == len(ranks):
                keys = sorted(ranks, key=ranks.__getitem__)
                return Order([answers.get(key, key.capitalize()) for key in keys], no_answers)
    return None


def _between_poles(keys: list[str]) -> dict[str, float] | None:
    """Each answer's opposite is on the scale too, though nobody may have given it."""
    middle = [key for key in keys if _MIDDLE.fullmatch(key)]
    named = {word for key in keys for word in key.split()}
    for poles in (pair for pair in _POLES if not named.isdisjoint(pair)):
        ranks = dict.fromkeys(middle, 0.0)
        for strength, degree in enumerate(_DEGREES, 1):
            for form in ("{0} {1}", "{1} {0}"):
                low, high = (form.format(degree, pole).strip() for pole in poles)
                if low in keys or high in keys:
                    ranks |= {low: -strength, high: strength}
        if ranks.keys() >= set(keys):
            return ranks
    return None


def _on_a_ladder(keys: list[str]) -> dict[str, float] | None:
    for ladder in _LADDERS:
        steps = {word: rank for rank, step in enumerate(ladder.split(", ")) for word in step.split("|")}
        if steps.keys() >= set(keys):
            return {key: steps[key] for key in keys}
    return None


def _by_intensity(keys: list[str]) -> dict[str, float] | None:
    adjective = max(keys, key=len).rpartition(" ")[2]
    degrees = {key: key.removesuffix(adjective).strip() for key in keys}
    if not all(degree in _INTENSITIES for degree in degrees.values()):
        return None
    return {key: _INTENSITIES.index(degree) for key, degree in degrees.items()}


def _by_number(keys: list[str]) -> dict[str, float] | None:
    """Ranges such as "under 18", "18-24" and "65+". Numbered answers need two words of a scale, or are codes."""
    ranks = {key: _middle_of_range(key) for key in keys}
    if None not in ranks.values():
        return {key: rank or 0.0 for key, rank in ranks.items()}
    numbered = {key: float(match[1] or match[2]) for key in keys if (match := _NUMBERED.fullmatch(key))}
    words = {"very", "extremely", "never", "always", "excellent", *(pole for pair in _POLES for pole in pair)}
    graded = sum("not at all" in key or not words.isdisjoint(re.findall(r"[a-z]+", key)) for key in keys)
    return numbered if graded > 1 and len(numbered) == len(keys) else None


def _middle_of_range(key: str) -> float | None:
    def number(digits: str, thousands: str) -> float:
        return float(digits.replace(",", "")) * (1000 if thousands else 1)

    if match := _RANGE.fullmatch(key):
        low, high = number(match[1], match[2] or match[4]), number(match[3], match[4])
        return (low + high) / 2 if low < high else None
    # An open range sorts just outside its bound.
    for pattern, side in ((_BELOW, -1e-6), (_ABOVE, 1e-6), (_FROM, 1e-6)):
        if match := pattern.fullmatch(key):
            return number(match[1], match[2]) + side
    return float(key) if key.isascii() and key.isdigit() else None
