"""The explainer on MORE's test set, beside copying the post."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from deadpan.models import pixels
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.models.evaluation import overlap, similarity
from deadpan.models.evaluation.figures import MODEL, Findings, percent
from deadpan.models.evaluation.word_classes import word_classes
from deadpan.models.inference import Explainer
from deadpan.models.progress import Progress, Step
from deadpan.models.sentences import modest
from deadpan.models.text import HANDLE
from deadpan.models.training.corpus import Corpus, Explained, sample
from deadpan.models.verdicts import ExplainerQuery

COPY = "copy the post"

_POSTS_AT_ONCE = 64
_SUBSETS = {"OCR subset": "test_ocr", "non-OCR subset": "test_non_ocr"}
_ON_SUBSETS = ("BLEU-4", "ROUGE-L", "METEOR", "BERTScore F1", "Sentence")
# The model has never seen a placeholder. These go in, and are turned back for scoring.
_HANDLE, _NUMBER = "@acme", "37"


def written(
    explainer: Explainer, checkpoint: Checkpoint, posts: Sequence[Explained], progress: Progress
) -> list[str]:
    """Each post's explanation, in MORE's own conventions."""

    def query(post: Explained) -> ExplainerQuery:
        config = checkpoint.explainer.pictures
        shown = (pixels.decode(post.picture.read_bytes(), config),) if post.picture else ()
        live = post.text.replace("<user>", _HANDLE).replace("<num>", _NUMBER)
        return ExplainerQuery(live, None, shown)

    outputs: list[str] = []
    for start in range(0, len(posts), _POSTS_AT_ONCE):
        some = explainer([*map(query, posts[start : start + _POSTS_AT_ONCE])])
        outputs += [explanation.text.lower() for explanation in some]
        progress(Step("explaining", len(outputs), len(posts)))
    return [_with_placeholders(out, post.text) for out, post in zip(outputs, posts, strict=True)]


def on_more(
    explainer: Explainer,
    checkpoint: Checkpoint,
    corpus: Corpus,
    limit: int | None,
    found: Findings,
    progress: Progress,
) -> None:
    posts = sample(corpus.more("test"), limit)
    outputs = written(explainer, checkpoint, posts, progress)
    general = np.array([output == modest(None).lower() for output in outputs])
    found.add(("Explainer", "% that fall back on a general sentence", MODEL), percent, general)

    subsets = {}
    for name, split in _SUBSETS.items():
        if corpus.has(f"more/{split}_df.tsv"):
            members = set(corpus.more(split))
            subsets[name] = np.array([post in members for post in posts])
    encoder = cache(similarity.Encoder)
    scorers: dict[str, Callable[[overlap.Pairs], Iterator[overlap.Measure]]] = {
        "BLEU": overlap.bleu,
        "ROUGE": overlap.rouge,
        "METEOR": overlap.meteor,
        "BERTScore": lambda p: similarity.bertscore(encoder(*similarity.BERTSCORE_ENCODER), p),
        "Similarity": lambda p: similarity.sentence_similarity(
            encoder(similarity.SENTENCE_ENCODER), p
        ),
        "Parts of speech": word_classes,
    }
    references = [post.meaning.lower() for post in posts]
    for done, (title, scorer) in enumerate(scorers.items()):
        progress(Step("measuring", done, len(scorers)))
        try:
            for system, texts in ((MODEL, outputs), (COPY, [post.text.lower() for post in posts])):
                for name, statistic, rows in scorer([*zip(texts, references, strict=True)]):
                    found.add(("Explainer", name, system), statistic, rows)
                    for subset, chosen in subsets.items() if name.startswith(_ON_SUBSETS) else ():
                        found.add((f"Explainer, {subset}", name, system), statistic, rows[chosen])
        except LookupError:
            found.notes.append(
                f"{title} was not measured. It needs NLTK's data: "
                "python -m nltk.downloader wordnet omw-1.4 averaged_perceptron_tagger_eng"
            )
        except ModelError as error:
            found.notes.append(f"{title} was not measured. {error}")


def _with_placeholders(output: str, post: str) -> str:
    if "<user>" in post:
        output = HANDLE.sub("<user>", output)
    return re.sub(rf"\b{_NUMBER}\b", "<num>", output) if "<num>" in post else output
