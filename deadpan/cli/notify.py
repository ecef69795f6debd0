"""`deadpan notify`."""

import click

from deadpan.cli.options import with_settings
from deadpan.errors import DeadpanError
from deadpan.settings.notifying import Addressing

_SAMPLE = "Oh *great*, @everyone: see https://example.com for <b>more</b> delays /s"


@click.command()
@with_settings(Addressing)
def notify(addressing: Addressing) -> None:
    """Send a test message to each address that `run` would notify.

    \b
    Example:
        deadpan notify --notify json://localhost:9000/hook
    """
    from deadpan.notifications.addresses import Undelivered, read_addresses
    from deadpan.notifications.messages import Message, Quote

    if not (addresses := read_addresses(addressing)):
        raise click.UsageError("Give an address with --notify, --notify-file or DEADPAN_NOTIFY.")
    lines = ["Notifications will arrive here. A post is quoted like this made-up one:"]
    message, failures = Message("digest", "A test from Deadpan", lines), 0
    for address in addresses:
        try:
            address.send(message, [Quote(_SAMPLE, 0)], "")
        except Undelivered as error:
            failures += 1
            click.echo(f"Address {address.name} failed: {error}.")
        else:
            click.echo(f"Address {address.name} took the message.")
    if failures:
        raise DeadpanError(f"{failures} of {len(addresses)} did not take the message.")
