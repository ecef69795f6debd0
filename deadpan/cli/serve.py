"""`deadpan serve`."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import click

from deadpan.cli.options import with_settings
from deadpan.settings.web import Web
from deadpan.terminal import printable


@click.command()
@click.argument("database", type=click.Path(path_type=Path))
@with_settings(Web)
def serve(database: Path, web: Web) -> None:
    """Open the page on a verdict database, with no input and no model.

    A daemon or a replay may be writing to the database meanwhile.

    \b
    Example:
        deadpan serve college.db
    """
    from deadpan import database_api

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serving = database_api.serve(database, host=web.host, port=web.port, token=web.token)
    with suppress(KeyboardInterrupt), serving as url:
        click.echo(f"Serving {printable(str(database))} at {url}\nCtrl-C stops it.", err=True)
        while True:
            time.sleep(3600)
