"""The plain way beside the tuned models, with no pipeline. It needs only `models/`, and no Ray.

    python -m benchmarks.models_speed [--data DIR] [--posts N] [--device cuda]

The plain way goes post by post in fp32: bare RoBERTa-base, ViT-base at 224 pixels, and 20 greedy
BART-base tokens for each sarcastic post. On a GPU, use `--posts 20000`; it also compares the
verdicts with the CPU's.
"""

import argparse
import io
import multiprocessing
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.posts import Post, mix
from deadpan.models import backbones, engines, looking
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.inference import Detector, Explainer
from deadpan.models.settings import ModelSettings
from deadpan.models.verdicts import ASK_WITH_PICTURES, Query

PLAIN_POSTS = 160
WARM_UP_POSTS = 40
_LOT = 4_096
_COMPARED_POSTS = 1_000


def apart(job: Callable[..., Any], *arguments: object) -> Any:
    """In a process of its own, whose threads and memory then end."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def plain_rate(posts: Sequence[Post], device: str) -> float:
    import torch
    import transformers as hf

    from deadpan.models.pretrained import load_backbone

    roberta, bart = "FacebookAI/roberta-base", "facebook/bart-base"
    tokenizer = backbones.load_tokenizer(roberta, 64)
    reader = load_backbone(hf.AutoModel, backbones.locate(roberta)).to(device)
    writer = load_backbone(hf.BartForConditionalGeneration, backbones.locate(bart)).to(device)
    viewer = hf.ViTModel(hf.ViTConfig()).eval().to(device)  # Its speed needs no trained weights.

    @torch.inference_mode()
    def answer(post: Post) -> None:
        tokens = torch.tensor([tokenizer.encode(post.text).ids], device=device)
        reader(tokens).last_hidden_state.cpu()
        if post.picture:
            image = np.array(Image.open(io.BytesIO(post.picture)).resize((224, 224)), np.float32)
            viewer(torch.tensor(image, device=device).permute(2, 0, 1)[None] / 255)[0].cpu()
        if post.sarcastic:
            writer.generate(tokens, num_beams=1, min_new_tokens=20, max_new_tokens=20).cpu()

    answer(posts[0])
    started = time.perf_counter()
    for post in posts:
        answer(post)
    return len(posts) / (time.perf_counter() - started)


def batched_rate(posts: Sequence[Post]) -> float:
    """What a user of transformers would write for text: a pipeline, then BART on the flagged."""
    import transformers as hf

    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    roberta, bart = map(backbones.locate, ("FacebookAI/roberta-base", "facebook/bart-base"))
    # The head is untrained, which takes no less time. The labels stand in for its flags.
    classify = hf.pipeline("text-classification", str(roberta), batch_size=32, device="cpu")
    writer = hf.BartForConditionalGeneration.from_pretrained(bart)

    def answer(lot: Sequence[Post]) -> None:
        classify([post.text for post in lot], truncation=True)
        if flagged := [post.text for post in lot if post.sarcastic]:
            inputs = classify.tokenizer(flagged, padding=True, return_tensors="pt")
            writer.generate(**inputs, num_beams=1, min_new_tokens=20, max_new_tokens=20)

    answer(posts[:WARM_UP_POSTS])
    started = time.perf_counter()
    answer(posts)
    return len(posts) / (time.perf_counter() - started)


def tuned_seconds(posts: Sequence[Post], settings: ModelSettings) -> tuple[dict[str, float], int]:
    """The seconds of each stage, and how many posts were explained."""
    checkpoint = Checkpoint.open(settings.model)
    look = looking.Looker(checkpoint.detector.pictures, settings.ocr)
    detect, explain = Detector(checkpoint, settings), Explainer(checkpoint, settings)
    seconds: Counter[str] = Counter()

    def timed(stage: str, job: Callable[..., Any], items: Sequence[Any]) -> Any:
        started = time.perf_counter()
        result = job(items)
        seconds[stage] += time.perf_counter() - started
        return result

    detect.pictures = partial(timed, "picture encoder", detect.pictures)

    def answer(lot: Sequence[Post]) -> int:
        worded = [Query(post.text, lang="en", unseen=bool(post.picture)) for post in lot]
        found = timed("detector", detect, worded)
        asked = [post for post, one in zip(lot, found, strict=True) if one == ASK_WITH_PICTURES]
        with ThreadPoolExecutor(settings.cores) as pool:
            queries = timed("decoding and OCR", lambda p: [*pool.map(_query(look), p)], asked)
        found += timed("detector", detect, queries)
        flagged = [one.to_explain for one in found if one.to_explain]
        return len(timed("explainer", explain, flagged))

    # The last posts warm up: on a GPU, enough of them for its graphs to be captured.
    spare = len(posts) // 2 if engines.choose(settings)[0] == "cuda" else WARM_UP_POSTS
    for start in range(len(posts) - spare, len(posts), _LOT):
        answer([*posts[start : start + _LOT], Post("", False, posts[start // 4 * 4].picture)])
    seconds.clear()
    measured = posts[:-spare]
    explained = sum(answer(measured[at : at + _LOT]) for at in range(0, len(measured), _LOT))
    seconds["detector"] -= seconds["picture encoder"]
    return {stage: spent / len(measured) for stage, spent in seconds.items()}, explained


def report(posts: Sequence[Post], device: str) -> tuple[float, float]:
    """Prints both ways, and returns their posts a second."""
    settings = ModelSettings.model_validate({"device": device})
    device, precision = engines.choose(settings)
    plain = apart(plain_rate, posts[:PLAIN_POSTS], device)
    print(f"1. The plain way, on {device}: {plain:,.1f} posts/s", flush=True)
    seconds, explained = apart(tuned_seconds, posts, settings)
    total = sum(seconds.values())
    networks = 1 / (total - seconds["decoding and OCR"])
    print(
        f"2. The tuned models, in {precision}: {1 / total:,.1f} posts/s, "
        f"{1 / total / plain:.1f} times (1). {explained:,} posts were explained.\n"
        f"   Without decoding and OCR: {networks:,.1f} posts/s, {networks / plain:.1f} times (1)\n"
        f"   {shares(seconds)}",
        flush=True,
    )
    if device == "cuda":
        same = np.mean(_verdicts(posts, "cuda") == _verdicts(posts, "cpu"))
        print(f"   {same:.1%} of verdicts are the same as the CPU's")
    return plain, 1 / total


def shares(amounts: dict[str, float]) -> str:
    return ", ".join(f"{name} {x / sum(amounts.values()):.0%}" for name, x in amounts.items())


def _query(look: looking.Looker) -> Callable[[Post], Query]:
    def query(post: Post) -> Query:
        seen = [look(post.picture, post.text)] if post.picture else []
        return looking.query(post.text, seen, "en", "sarcastic")

    return query


def _verdicts(posts: Sequence[Post], device: str) -> Any:
    checkpoint = Checkpoint.open(None)
    query = _query(looking.Looker(checkpoint.detector.pictures, "never"))
    detect = Detector(checkpoint, ModelSettings.model_validate({"device": device}))
    return np.array([d.result.sarcastic for d in detect([*map(query, posts[:_COMPARED_POSTS])])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the research sets; otherwise invented posts")
    parser.add_argument("--posts", type=int, default=1_000)
    parser.add_argument("--device", default="auto")
    asked = parser.parse_args()
    report(mix(asked.posts, asked.data), asked.device)


if __name__ == "__main__":
    main()
