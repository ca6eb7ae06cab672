"""The commands for before and during a run."""

import typer

from deadpan.cli import options

commands = typer.Typer()


@commands.command()
def check(
    brokers: options.Brokers = None,
    topic: options.Topics = None,
    topic_pattern: options.TopicPattern = None,
    out: options.Out = None,
    model: options.Model = None,
    ray: options.Ray = None,
    config: options.Config = None,
) -> None:
    """Test Kafka, the store, the models and the cluster, and say what to fix."""
    flags = dict(locals())
    from deadpan import settings
    from deadpan.analytics.printable import printable
    from deadpan.checks import check_all

    all_in_order = True
    for name, in_order, words in check_all(settings.load(**flags)):
        typer.echo(f"{'ok' if in_order else 'FIX':<5}{name:<9}{printable(words)}")
        all_in_order &= in_order
    raise typer.Exit(0 if all_in_order else 1)


@commands.command()
def status(results: options.Results, as_json: options.Json = False) -> None:
    """Show a run's lag, replicas and last commit. Exits with 1 unless it is up and not waiting."""
    import json

    from deadpan.run_status import in_words, read_status

    found = read_status(results)
    typer.echo(json.dumps(found) if as_json else in_words(found))
    raise typer.Exit(0 if found["running"] and not found["waiting"] else 1)


@commands.command()
def prepare(model: options.Model = None, config: options.Config = None) -> None:
    """Download the backbones and convert them for the CPU, ahead of first use."""
    from deadpan import settings
    from deadpan.preparing import prepare_models

    checkpoint = prepare_models(settings.load(config, model=model))
    typer.echo(f"The model {checkpoint.id} is ready, and needs no network from here on.")
