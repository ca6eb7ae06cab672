"""Flags that several commands share. A flag left at `None` yields to variables and the file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from deadpan.store.location import Location

INTERRUPTED = 130
"""The exit status of a command that Ctrl-C stopped before its work was done."""


def _location(text: str) -> Location:
    try:
        return Location(text)
    except ValueError as error:
        raise BadParameter(f"{error}.") from None


def _naming_damage(context: Context, results: Location) -> Location:
    """Whichever read of the command fails on a damaged file, the message names that file."""
    from deadpan.store.checking import naming_damage

    context.with_resource(naming_damage(results))
    return results


Config = Annotated[Path | None, Option(metavar="FILE", help="A YAML file of settings.")]
Brokers = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Kafka brokers, separated by commas.")
]
Topic = Annotated[str | None, Option(metavar="NAME", help="The Kafka topic of posts.")]
Topics = Annotated[
    str | None, Option(metavar="NAME", help="The Kafka topics of posts, separated by commas.")
]
TopicPattern = Annotated[
    str | None, Option(metavar="REGEX", help="Instead, every topic whose whole name matches.")
]
Ocr = Annotated[
    str | None,
    Option(
        metavar="auto|always|never",
        help="When to read the words in a picture. auto skips small print under a long caption.",
    ),
]
LogFormat = Annotated[str | None, Option(metavar="text|json", help="How to write messages.")]
Out = Annotated[
    Location | None,
    Option(metavar="DIR", parser=_location, help="The results folder, or s3://bucket/prefix."),
]
Results = Annotated[
    Location,
    Argument(
        metavar="DIR",
        parser=_location,
        callback=_naming_damage,
        help="A results folder, or s3://bucket/prefix.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Model = Annotated[
    Path | None, Option(metavar="DIR", help="A model folder, instead of the shipped weights.")
]
Threshold = Annotated[
    float | None, Option(help="Flag posts from this score up, instead of the model's own cut.")
]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Join this Ray cluster instead of starting one.")
]
Watch = Annotated[
    list[str] | None,
    Option(metavar="NAME=TERMS", help="Keep only matching posts: 'air=@acme,#acmeair,-jobs'."),
]
Paths = Annotated[
    list[Path], Argument(metavar="PATH...", help="Files, folders, or - for standard input.")
]
Column = Annotated[
    list[str] | None,
    Option(metavar="FIELD=COLUMN", help="Correct a guess, by header, number or path: text=Body."),
]
Timezone = Annotated[
    str | None, Option(metavar="ZONE", help="Of times that name none, such as Europe/Berlin.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text files, such as cp1250. [default: guessed]")
]
SchemaRegistry = Annotated[
    str | None, Option(metavar="URL", help="The Schema Registry that has Avro values' schemas.")
]
DateOrder = Annotated[
    str | None, Option(metavar="dmy|mdy", help="How to read dates such as 03/04/2026.")
]
Since = Annotated[
    str | None, Option(metavar="TIME", help="Posts from this date, time or age (24h, 7d) on.")
]
Until = Annotated[str | None, Option(metavar="TIME", help="Posts before this date, time or age.")]
WatchNames = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Only the posts of this watch. Repeat it for more."),
]
Platform = Annotated[str | None, Option(metavar="NAME", help="Only the posts of this platform.")]
Contains = Annotated[
    str | None,
    Option(metavar="TERMS", help='Only posts with all these words, "phrases", #tags or @accounts.'),
]
ImageRoot = Annotated[
    Path | None, Option(metavar="DIR", help="Allow pictures given as paths under this folder.")
]
AllowHost = Annotated[
    list[str] | None, Option(metavar="HOST", help="Fetch pictures from this private host too.")
]
Images = Annotated[bool | None, Option("--images/--no-images", help="Look at pictures.")]
Explain = Annotated[bool | None, Option("--explain/--no-explain", help="Explain flagged posts.")]
ModelOut = Annotated[Path, Option(metavar="DIR", help="The model folder to write.")]
Labels = Annotated[
    Path | None,
    Option(
        "--labels",
        metavar="PATH",
        help="Posts with a label column, or a results folder with answers from the dashboard.",
    ),
]
DashboardHost = Annotated[
    str | None,
    Option(
        "--dashboard-host",
        "--host",
        metavar="ADDRESS",
        help="Listen here instead of 127.0.0.1. Needs DEADPAN_DASHBOARD_TOKEN.",
    ),
]
DashboardPort = Annotated[
    int | None,
    Option(
        "--dashboard-port", "--port", metavar="PORT", help="8050 by default; 0 takes a free one."
    ),
]
AlertWebhook = Annotated[str | None, Option(metavar="URL", help="Post alerts here.")]
AlertSlack = Annotated[str | None, Option(metavar="URL", help="Post alerts to this Slack webhook.")]
HandoffWebhook = Annotated[str | None, Option(metavar="URL", help="Post flagged posts here.")]
HandoffWatch = Annotated[
    list[str] | None, Option(metavar="NAME", help="Hand off only this watch. Can be repeated.")
]
HandoffSentiment = Annotated[
    list[str] | None,
    Option(metavar="negative|neutral|positive", help="Hand off only the sarcasm that is meant so."),
]
HandoffMinScore = Annotated[
    float | None,
    Option(metavar="SCORE", help="Hand off only the sarcasm that scores this or more."),
]
HandoffComplaints = Annotated[
    bool | None, Option("--handoff-complaints", help="Hand off blunt complaints too.")
]
BlueskyUrl = Annotated[
    str | None,
    Option(metavar="URL", help="Another Jetstream server. End it in /subscribe for version 1."),
]
