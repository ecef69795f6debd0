"""`deadpan lexicon`."""

import click

from deadpan.cli.lexicon import deciding, discovering, listing


@click.group(
    commands=[
        discovering.discover,
        discovering.fetch_parser,
        listing.list_,
        listing.queue_,
        listing.refused,
        listing.export,
        listing.history,
        listing.trends,
        deciding.add,
        deciding.accept,
        deciding.reject,
        deciding.mute,
        deciding.unmute,
        deciding.undo,
        deciding.rollback,
    ]
)
def lexicon() -> None:
    """Find new x-phemisms, review them and edit the lexicon.

    A change is stored in --data-dir, and reaches a daemon that runs there within seconds.
    """
