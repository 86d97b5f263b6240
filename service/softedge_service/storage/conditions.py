"""Conditional requests (RFC 9110, section 13): doing something only if a stored thing is the version expected."""

from typing import NamedTuple

from softedge_service.errors import PreconditionFailed


class Condition(NamedTuple):
    """The headers `If-Match` and `If-None-Match`, as they were sent."""

    if_match: str | None = None
    if_none_match: str | None = None

    def check(self, subject: str, etag: str | None) -> None:
        """Refuse to go on unless both hold for `subject`, whose `etag` is None if it does not exist."""
        if self.if_match is not None and not _names(self.if_match, etag):
            state = f'now has the ETag "{etag}"' if etag else "does not exist"
            raise PreconditionFailed(f"{subject} {state}, so If-Match does not hold. Nothing was changed.")
        if self.is_known(etag):
            raise PreconditionFailed(
                f'{subject} exists, with the ETag "{etag}", so If-None-Match does not hold. Nothing was changed.'
            )

    def is_known(self, etag: str | None) -> bool:
        """Whether If-None-Match names this version. Weak tags count here, since proxies that compress make them."""
        return self.if_none_match is not None and _names(self.if_none_match.replace("W/", ""), etag)


ALWAYS = Condition()


def _names(header: str, etag: str | None) -> bool:
    # A shell easily eats the quotes, so a tag counts without them too.
    tags = {tag.strip().strip('"') for tag in header.split(",")}
    return etag is not None and (etag in tags or header.strip() == "*")
