"""A risk in words. The API, the page and the CDS Hooks card all speak through this."""

from typing import NamedTuple

LIKE_YOU = "people like you"
LIKE_THIS_PATIENT = "people like this patient"
NOT_CAUSES = "These are associations, not causes."
CAUTION = (
    "This is an estimate for a group of people with the same answers. It cannot say what will happen to one "
    "person, and it is not a diagnosis. The factors are associations, not causes: changing one need not "
    "change your risk. If the result worries you, talk it over with a doctor or nurse."
)


class Frequency(NamedTuple):
    """A risk as a count of people, which is understood better than a percentage."""

    people: int
    out_of: int
    text: str


def _frequencies(out_of: int, most: int) -> list[Frequency]:
    return [Frequency(people, out_of, f"about {people} of {out_of:,}") for people in range(most + 1)]


# No model is certain, so neither end is worded as none or all.
_PER_THOUSAND = [Frequency(0, 1000, "fewer than 1 of 1,000"), *_frequencies(1000, 10)[1:]]
_PER_HUNDRED = [*_frequencies(100, 99), Frequency(100, 100, "more than 99 of 100")]
_PLACES = [
    f"higher than that of {lower}%" if lower >= 50 else f"lower than that of {100 - lower}%"
    for lower in (1, *range(1, 100), 99)
]


def frequency(risk: float) -> Frequency:
    """Of 100 people, or of 1,000 where the risk is below 1%. Halves round up."""
    return _PER_THOUSAND[int(risk * 1000 + 0.5)] if risk < 0.01 else _PER_HUNDRED[int(risk * 100 + 0.5)]


def in_words(risk: float) -> str:
    """Such as "about 8 of 100"."""
    return frequency(risk).text


def period(years: int) -> str:
    return "1 year" if years == 1 else f"{years} years"


def event(outcome: str, years: int | None) -> str:
    """Such as "death from any cause within 5 years", from a manifest's `outcome` and a horizon, if any."""
    return outcome if years is None else f"{outcome} within {period(years)}"


def summary(outcome: str, years: int | None, risk: float, whom: str) -> str:
    return expectation(event(outcome, years), in_words(risk), whom)


def expectation(what: str, how_many: str, whom: str = LIKE_YOU) -> str:
    return f"The model expects {what} in {how_many} {whom}."


def peer_comparison(group: str, mean_risk: float, percentile: float, risk: float) -> str:
    """From the fields of an answer's `peers`, and its `risk`."""
    lower = int(percentile + 0.5)
    # Above most peers and yet below their average is common, and would read as a contradiction.
    skew = ", pulled up by those at high risk," if lower >= 50 and risk < mean_risk else ""
    return f"This risk is {_PLACES[lower]} of peers ({group}). Their average{skew} is {in_words(mean_risk)}."
