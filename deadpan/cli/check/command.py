"""`deadpan check`."""

import typer

from deadpan import settings
from deadpan.cli import options
from deadpan.printable import printable


def check(
    brokers: options.Brokers = None,
    topic: options.Topics = None,
    topic_pattern: options.TopicPattern = None,
    out: options.Out = None,
    model: options.Model = None,
    ray: options.Ray = None,
    config: options.Config = None,
) -> None:
    flags = dict(locals())
    from deadpan.cli.check.checks import check_all

    all_in_order = True
    for name, in_order, words in check_all(settings.load(**flags)):
        typer.echo(f"{'ok' if in_order else 'FIX':<5}{name:<9}{printable(words)}")
        all_in_order &= in_order
    raise typer.Exit(0 if all_in_order else 1)
