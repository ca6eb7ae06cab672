"""`deadpan evaluate`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from deadpan.cli import options
from deadpan.cli.models import own_posts
from deadpan.cli.models.progress import meters
from deadpan.errors import SettingsError
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.verdicts import Query
from deadpan.preparing import need_extra, prepare_models
from deadpan.settings import Settings, load

_TSNE_POSTS = 600


def evaluate(
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The real feeds and research sets, to test on.")
    ] = None,
    labelled: options.Labels = None,
    only: Annotated[
        str | None, Option(metavar="detector|explainer", help="With --data: test just one.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=20, help="Use at most N posts of each set.")
    ] = None,
    tsne: Annotated[
        Path | None, Option(metavar="FILE", help="Plot the detector's features, as a PNG.")
    ] = None,
    as_json: options.Json = False,
    ocr: options.Ocr = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    config: options.Config = None,
) -> None:
    if not data and not labelled:
        raise SettingsError("Give --data, --labels or both.")
    if only not in (None, "detector", "explainer"):
        raise SettingsError(f"--only is detector or explainer, not {only}.")
    settings = load(config, model=model, threshold=threshold, ocr=ocr)
    need_extra("Evaluation")
    if tsne and not tsne.absolute().parent.is_dir():
        raise SettingsError(f"--tsne: there is no folder {tsne.parent}.")
    explains = bool(data and only != "detector")
    checkpoint = prepare_models(settings.changed(explain=explains).models)
    from deadpan.cli.models.table import table
    from deadpan.models.evaluation import detection, feeds
    from deadpan.models.evaluation.figures import Findings
    from deadpan.models.evaluation.systems import Model
    from deadpan.models.inference import Explainer
    from deadpan.models.training.corpus import Corpus, sample

    found, queries, labels = Findings(), list[Query](), list[bool]()
    if labelled:
        read = own_posts.read(labelled, checkpoint, settings, labelled=True)
        queries, labels = map(list, zip(*sample(zip(*read, strict=True), limit), strict=True))
    with meters() as progress:
        system = Model(checkpoint, settings.models, progress)
        if labelled:
            detection.on_own_labels(system, queries, labels, found)
        if data and only != "explainer":
            feeds.on_feeds(system, Corpus(data), limit, found)
            detection.on_research_sets(system, Corpus(data), limit, found)
        if data and explains:
            from deadpan.models.evaluation.explanation import on_more

            explainer = Explainer(checkpoint, settings.models)
            on_more(explainer, checkpoint, Corpus(data), limit, found, progress)
    if as_json:
        print(json.dumps({"format_version": 1, "model": checkpoint.id, **asdict(found)}))
    else:
        print(f"Model {checkpoint.id}. In brackets, 95% bootstrap intervals.\n{table(found)}")
    if tsne:
        if data and not labelled:  # Without pictures: here, having one gives the label away.
            corpus = Corpus(data)
            test = corpus.mmsd2("test") if corpus.has("mmsd2/test.json") else corpus.mmsd("test")
            posts = sample(test, min(limit or _TSNE_POSTS, _TSNE_POSTS))
            queries, labels = [Query(p.text) for p in posts], [p.sarcastic for p in posts]
        _plot_features(checkpoint, settings, queries[:_TSNE_POSTS], labels[:_TSNE_POSTS], tsne)


def _plot_features(
    checkpoint: Checkpoint,
    settings: Settings,
    queries: Sequence[Query],
    labels: Sequence[bool],
    file: Path,
) -> None:
    from deadpan.models.engines.networks import load_detector
    from deadpan.models.evaluation.tsne_plot import plot_tsne
    from deadpan.models.inference import PictureTokens

    if len(queries) < 5:
        raise SettingsError("--tsne needs at least 5 posts.")
    regions = PictureTokens(checkpoint, "detector", settings.models)(
        [query.pictures for query in queries]
    )
    _, features = load_detector(checkpoint).predict([query.words for query in queries], regions)
    plot_tsne({f"Model {checkpoint.id}": features.numpy()}, labels, file)
