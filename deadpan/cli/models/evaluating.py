"""`deadpan evaluate`: what to measure, and the table."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan.cli.models import own_posts
from deadpan.cli.models.tuning import meters
from deadpan.errors import SettingsError
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.looking import Looker
from deadpan.models.verdicts import Query
from deadpan.preparing import need_extra, prepare_models
from deadpan.settings import Settings

if TYPE_CHECKING:
    from deadpan.models.evaluation.figures import Figure, Findings

_TSNE_POSTS = 600


def evaluate(
    data: Path | None,
    labelled: Path | None,
    only: str | None,
    limit: int | None,
    tsne: Path | None,
    settings: Settings,
    *,
    as_json: bool,
) -> None:
    need_extra("Evaluation")
    if tsne and not tsne.absolute().parent.is_dir():
        raise SettingsError(f"--tsne: there is no folder {tsne.parent}.")
    explains = bool(data and only != "detector")
    checkpoint = prepare_models(settings.changed(explain=explains).models)
    from deadpan.models.evaluation import detection, feeds
    from deadpan.models.evaluation.figures import Findings
    from deadpan.models.evaluation.systems import Model
    from deadpan.models.inference import Explainer
    from deadpan.models.training.corpus import Corpus, sample

    found, queries, labels = Findings(), list[Query](), list[bool]()
    if labelled:
        look = Looker(checkpoint.detector.pictures, settings.models.ocr)
        read = own_posts.read(labelled, look, settings.pictures, labelled=True)
        queries, labels = map(list, zip(*sample(zip(*read, strict=True), limit), strict=True))
    with meters() as progress:
        model = Model(checkpoint, settings.models, progress)
        if labelled:
            detection.on_own_labels(model, queries, labels, found)
        if data and only != "explainer":
            feeds.on_feeds(model, Corpus(data), limit, found)
            detection.on_research_sets(model, Corpus(data), limit, found)
        if data and explains:
            from deadpan.models.evaluation.explanation import on_more

            on_more(
                Explainer(checkpoint, settings.models),
                checkpoint,
                Corpus(data),
                limit,
                found,
                progress,
            )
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


def table(found: "Findings") -> str:
    sections: dict[str, dict[str, dict[str, Figure]]] = {}
    for figure in found.figures:
        sections.setdefault(figure.section, {}).setdefault(figure.measure, {})[figure.system] = (
            figure
        )
    lines = []
    for section, measures in sections.items():
        systems = list(dict.fromkeys(system for row in measures.values() for system in row))
        rows = [[section, "posts", *systems]]
        for measure, row in measures.items():
            posts = f"{max(figure.posts for figure in row.values()):,}"
            rows.append([f"  {measure}", posts, *(_cell(row.get(system)) for system in systems)])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines.append("")
        for name, *cells in rows:
            lines.append("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip())
    return "\n".join([*lines, *([""] if found.notes else []), *found.notes])


def _cell(figure: "Figure | None") -> str:
    return f"{figure.value:.1f} [{figure.low:.1f}, {figure.high:.1f}]" if figure else ""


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
