"""Everything an operator can set, each through the environment variable SOFTEDGE_<NAME>."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from softedge_engine.specs import MOST_DEFAULT_MEMBERSHIPS

MB = 10**6
GB = 10**9


def _split_commas(value: object) -> object:
    if not isinstance(value, str):
        return value
    # Separators alone are a mistake, such as two unset variables, and must not switch the keys off.
    if not (items := [item.strip() for item in value.split(",") if item.strip()]):
        raise ValueError("the list has no entries")
    return items


def _as_prefix(path: str) -> str:
    return f"/{path.strip('/')}".rstrip("/")


def _as_origins(entries: tuple[str, ...]) -> tuple[str, ...]:
    """In the form that browsers send."""
    origins = tuple(entry.lower().rstrip("/") for entry in entries)
    for origin, parts in zip(origins, map(urlsplit, origins), strict=True):
        if origin != "*" and (origin != f"{parts.scheme}://{parts.netloc}" or "*" in origin):
            raise ValueError("each entry should be an origin, such as https://app.example.org, or * for all")
    return origins


CommaSeparated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]
Bytes = Annotated[int, ByteSize, Field(gt=0), AfterValidator(int)]
"""A number of bytes, or a text such as 500MB or 2GiB."""


class Settings(BaseSettings):
    """docs/operations.md explains each setting."""

    model_config = SettingsConfigDict(
        env_prefix="SOFTEDGE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: user_data_path("softedge", appauthor=False)
    )
    database_url: SecretStr | None = None
    dask_scheduler: str | None = None
    dask_min_rows: PositiveInt = 1_000_000
    dask_wait_seconds: PositiveFloat = 60

    api_keys: CommaSeparated = Field(default=(), repr=False)
    keys_file: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    open: bool = False
    allowed_hosts: CommaSeparated = ()
    cors_origins: Annotated[CommaSeparated, AfterValidator(_as_origins)] = ()
    root_path: Annotated[str, AfterValidator(_as_prefix)] = ""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    workers: PositiveInt = 1
    memory_limit: Bytes | None = None
    max_running: Annotated[int, Field(ge=2)] = 4
    max_queued: PositiveInt = 64
    time_limit: PositiveFloat = 3600
    drain_seconds: PositiveInt = 25
    # Longer than most clients and proxies keep a connection, so that none reuses one just as it closes.
    keep_alive_seconds: PositiveInt = 75

    max_queued_jobs: PositiveInt = 1000
    job_lease_seconds: Annotated[float, Field(ge=1)] = 10
    job_attempts: PositiveInt = 100
    job_expiry_seconds: PositiveFloat = 24 * 3600
    kept_revisions: PositiveInt = 10

    max_body_bytes: Bytes = 1 * GB
    max_upload_bytes: Bytes = 20 * GB
    max_decompressed_bytes: Bytes = 20 * GB
    max_stored_bytes: Bytes = 100 * GB
    max_nesting: PositiveInt = 16
    max_k: PositiveInt = 10_000
    max_iterations: PositiveInt = 100_000
    max_restarts: PositiveInt = 1_000
    max_sweep: PositiveInt = 1_000
    max_default_memberships: PositiveInt = MOST_DEFAULT_MEMBERSHIPS

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.keys_file)
