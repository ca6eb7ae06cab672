"""Distilling the first stage: a small AMIF learns to give the detector's answers on words alone."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit

from deadpan.models import checkpoint
from deadpan.models.adapters import trained_weights
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.config import ScreenConfig
from deadpan.models.detector import DetectorNetwork
from deadpan.models.inference import Judge
from deadpan.models.progress import Progress, Step
from deadpan.models.settings import ModelSettings
from deadpan.models.text import with_picture_words
from deadpan.models.training.corpus import (
    Corpus,
    invented,
    invented_ordinary,
    invented_pairs,
    sample,
)
from deadpan.models.training.detector import Example, fit_detector
from deadpan.models.training.feeds import Feeds, invented_customers
from deadpan.models.training.fit import make_trainable
from deadpan.models.training.material import Material
from deadpan.models.training.recipes import Distilling
from deadpan.models.verdicts import Query

_POSTS_AT_ONCE = 1024


def distil(folder: Path, material: Material, recipe: Distilling, progress: Progress) -> None:
    """Add a screen to the model in `folder`."""
    teacher = Checkpoint.open(folder)
    own = recipe.model_dump(include={"backbone", "lora", "far_below", "sure"})
    config = ScreenConfig(
        **teacher.detector.model_dump(exclude={"calibration", "amif", *own}),
        **own,
        amif=teacher.detector.amif.model_copy(update={"width": recipe.width}),
        teacher=teacher.hashes["detector"],
    )
    torch.manual_seed(material.recipe.seed)
    network = DetectorNetwork(config)
    make_trainable(network)
    network.to(material.device)

    readings = {text: network.reader(text).passages for text in _texts(material.corpus, recipe)}
    texts = [text for text, passages in readings.items() if len(passages) == 1]
    examples = [
        Example(readings[text][0].tokens, None, expit(logit), sentiment=chances)
        for text, (logit, *chances) in zip(
            texts, _answers(teacher, texts, material, progress), strict=True
        )
    ]
    schedule, state_file = recipe.schedule, material.work / "screen.safetensors"
    fit_detector(network, [examples] * schedule.epochs, {}, schedule, state_file, progress)
    checkpoint.write(folder, "screen", config, trained_weights(network))


def _texts(corpus: Corpus, recipe: Distilling) -> list[str]:
    """The labelled feeds bring the airlines and most of the sarcasm."""
    feeds = Feeds(corpus)
    validation = {post.text for post in feeds.posts("valid")}
    labelled = sample([post for post in feeds.posts("train") if not post.round], None)
    labelled.sort(key=lambda post: post.feed != "airline" and post.sarcasm == "no")
    unlabelled = (p for p in sample(feeds.unlabelled.values(), None) if p.text not in validation)
    research = corpus.mmsd2("train") + corpus.mvsa("train") + corpus.everyday("train")
    research = sample(corpus.without_test_texts(research), recipe.research_posts)
    written = [post.text for post in invented_customers()]
    written += [post.text for post in invented_pairs()]
    written += [post.text for post in invented_ordinary()]
    written += [text for line in invented("captions.txt") for text in line.split(" | ")]
    return [
        *(post.text for post in labelled[: recipe.feed_posts]),
        *(post.text for post in islice(unlabelled, recipe.unlabelled_posts)),
        *(
            with_picture_words(post.text, post.picture_words if number % 3 == 0 else None)
            for number, post in enumerate(research)
        ),
        *sample(written, recipe.invented_posts),
    ]


def _answers(
    teacher: Checkpoint, texts: Sequence[str], material: Material, progress: Progress
) -> list[list[float]]:
    """Each text's logit and chances. They are kept as they come, for a run that resumes."""
    file = material.work / f"answers-{teacher.hashes['detector'][:12]}-{len(texts)}.npy"
    answers = np.load(file).tolist() if file.exists() else []
    judge = Judge(teacher, "detector", ModelSettings.on(material.device.type))
    for start in range(len(answers), len(texts), _POSTS_AT_ONCE):
        some = texts[start : start + _POSTS_AT_ONCE]
        answers += [[found.logit, *found.chances] for found in judge([*map(Query, some)])]
        np.save(partial := file.with_stem("partial"), answers)
        partial.replace(file)
        progress(Step("asking the detector", len(answers), len(texts)))
    return answers
