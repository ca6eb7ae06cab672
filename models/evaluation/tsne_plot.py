"""The features that the classifier reads, in two dimensions: the AMIF paper's figure 3."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from deadpan.models.evaluation.figures import Array

_COLUMNS = 3


def plot_tsne(features: Mapping[str, Array], labels: Sequence[bool], file: Path) -> None:
    """One panel for each named set of features, which has a row for each label."""
    sarcastic, columns = np.array(labels, bool), min(len(features), _COLUMNS)
    rows = -(-len(features) // columns)
    figure = Figure(figsize=(4 * columns, 4 * rows), layout="constrained")
    for number, (title, values) in enumerate(features.items(), 1):
        perplexity = min(30, (len(values) - 1) / 3)
        x, y = TSNE(perplexity=perplexity, random_state=0).fit_transform(values).T
        axes = figure.add_subplot(rows, columns, number, title=title, xticks=[], yticks=[])
        axes.scatter(x[~sarcastic], y[~sarcastic], s=8, color="#0072b2", label="not sarcastic")
        axes.scatter(
            x[sarcastic], y[sarcastic], s=8, color="#d55e00", label="sarcastic", marker="^"
        )
        if number == 1:
            axes.legend()
    figure.savefig(file, dpi=90, format="png")
