"""API keys: whose each one is, what it may do, and in which space."""

import hashlib
import tomllib
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import Field

from softedge_service.errors import Forbidden, InvalidInput
from softedge_service.schemas.base import Request, expects, validate
from softedge_service.settings import Settings

Access = Literal["predict", "read", "write"]
"""Each level includes those before it."""

DEFAULT_SPACE = ""
_LEVELS = get_args(Access)


class Caller(NamedTuple):
    name: str | None = None
    """The key's name. None where the service has no keys."""
    access: Access = "write"
    space: str = DEFAULT_SPACE

    def require(self, access: Access, purpose: str) -> None:
        if _LEVELS.index(self.access) < _LEVELS.index(access):
            raise Forbidden(f"{purpose} needs a key with `{access}` access, and this key has `{self.access}`.")


class _Entry(Request):
    """One `[[key]]` table of the keys file."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    access: Access
    space: Annotated[
        str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$"), expects("up to 64 small letters, digits, _ and -")
    ] = DEFAULT_SPACE
    secret: Annotated[str, Field(pattern=r"^\S+$"), expects("a text with no spaces")] | None = None
    secret_sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$"), expects("64 hexadecimal digits")] | None = None

    def digest(self) -> bytes:
        if self.secret and not self.secret_sha256:
            return _digest(self.secret.encode())
        if self.secret_sha256 and not self.secret:
            return bytes.fromhex(self.secret_sha256)
        raise InvalidInput("Give either `secret` or `secret_sha256`.")


class Keys:
    """Those of SOFTEDGE_API_KEYS and SOFTEDGE_KEYS_FILE. False if there are none."""

    def __init__(self, settings: Settings) -> None:
        self._callers = {
            _digest(secret.encode()): Caller(f"api-key-{number}") for number, secret in enumerate(settings.api_keys, 1)
        }
        for number, table in enumerate(_tables(settings.keys_file) if settings.keys_file else [], 1):
            try:
                self._add(validate(_Entry, table))
            except InvalidInput as error:
                raise InvalidInput(f"SOFTEDGE_KEYS_FILE, key {number}: {error}") from None

    def __bool__(self) -> bool:
        return bool(self._callers)

    def holder(self, secret: bytes) -> Caller | None:
        # Only digests are compared, so the time taken says nothing of how close a guess was.
        return self._callers.get(_digest(secret)) if secret else None

    def _add(self, entry: _Entry) -> None:
        if other := self._callers.get(entry.digest()):
            raise InvalidInput(f"It has the same secret as `{other.name}`.")
        self._callers[entry.digest()] = Caller(entry.name, entry.access, entry.space)


def _digest(secret: bytes) -> bytes:
    return hashlib.sha256(secret).digest()


def _tables(file: Path) -> list[dict[str, object]]:
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise InvalidInput(f"SOFTEDGE_KEYS_FILE is not valid TOML: {error}.") from None
    match document:
        # An empty file is refused too: it must not switch the keys off.
        case {"key": [_, *_] as tables, **others} if not others and all(type(table) is dict for table in tables):
            return list(tables)
    raise InvalidInput("SOFTEDGE_KEYS_FILE should hold a [[key]] table for each key, and nothing else.")
