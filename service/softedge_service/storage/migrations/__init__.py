"""Alembic migrations. They run by themselves when the service first opens an older database."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from softedge_service.errors import Unavailable


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Bring the schema up to date, inside the caller's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise Unavailable(f"The database belongs to a newer Softedge, or to another program: {error}.") from None
