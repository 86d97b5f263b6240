"""The headers of conditional requests, and ETags on replies."""

from typing import Annotated, Any

from fastapi import Depends, Header, Request, Response

from softedge_service.storage.conditions import Condition

NOT_MODIFIED: dict[int | str, dict[str, Any]] = {304: {"description": "The version that If-None-Match names."}}

_IF_MATCH = 'Go on only if the present version has this ETag, such as `"3"`.'
_IF_NONE_MATCH = "Go on only if it has another ETag. `*` means only if the name is free."


def condition_of(request: Request) -> Condition:
    # An empty header is kept, and matches nothing: a script whose variable is unset must not write regardless.
    headers = (request.headers.getlist(name) for name in ("if-match", "if-none-match"))
    return Condition(*(", ".join(lines) if lines else None for lines in headers))


async def _documented_condition(
    request: Request,
    if_match: Annotated[str, Header(description=_IF_MATCH, default_factory=str)],
    if_none_match: Annotated[str, Header(description=_IF_NONE_MATCH, default_factory=str)],
) -> Condition:
    return condition_of(request)


Conditional = Annotated[Condition, Depends(_documented_condition)]


def tag(response: Response, etag: str | int | None) -> Response:
    if etag is not None:
        response.headers["ETag"] = f'"{etag}"'
    return response


def not_modified(condition: Condition, subject: str, etag: str | None) -> Response | None:
    """For a GET: the reply if the caller holds this version already. It raises if the caller wants another."""
    Condition(condition.if_match).check(subject, etag)
    return tag(Response(status_code=304), etag) if condition.is_known(etag) else None
