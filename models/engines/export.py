"""Exporting a checkpoint's networks to ONNX in 8 bits. `exported.py` runs this as a program."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast, get_args

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from deadpan.models.checkpoint import Checkpoint, Stage
from deadpan.models.config import PictureConfig
from deadpan.models.engines import samples
from deadpan.models.engines.int8_layers import shrink
from deadpan.models.engines.networks import Verdict, Words, load_detector, load_explainer
from deadpan.models.engines.stepwise import DecoderStep, Memory
from deadpan.models.errors import ModelError
from deadpan.models.picture_encoder import PictureEncoder
from deadpan.models.text import for_explainer

_TEXT_AXES = dict.fromkeys(("tokens", "mask"), ("posts", "tokens"))
_POST_AXES = _TEXT_AXES | dict.fromkeys(("regions", "region_mask"), ("posts", "regions"))


def export_pictures(config: PictureConfig, folder: Path) -> None:
    network = PictureEncoder(config)
    pixels = torch.from_numpy(np.stack(samples.pictures(config.pixels)))
    shrink(network, lambda: network(pixels))
    _write(network, [pixels[:2]], {"pixels": ("pictures",)}, 1, folder / "pictures.onnx")


def export_detector(checkpoint: Checkpoint, stage: Stage, folder: Path) -> None:
    network = load_detector(checkpoint, stage)
    texts = network.tokenise(samples.POSTS)
    shrink(network, lambda: [network.read([text], [None]) for text in texts])
    tokens, mask, *shown = _example(texts[0], network.config.pictures)
    _write(Words(network), [tokens, mask], _TEXT_AXES, 1, folder / "words.onnx")
    example = [network.words(tokens, mask), mask, *shown]
    _write(Verdict(network), example, _POST_AXES, 1, folder / "verdict.onnx")
    np.save(folder / "no_picture.npy", network.regions.no_picture.numpy())


def export_explainer(checkpoint: Checkpoint, folder: Path) -> None:
    network, config = load_explainer(checkpoint), checkpoint.explainer
    texts = [for_explainer(post, config.normaliser) for post in samples.POSTS]
    regions = np.random.default_rng(0).normal(size=(8, config.pictures.width)).astype(np.float16)
    pictures = [regions if number % 2 else None for number in range(len(texts))]
    posts, step = zip(texts, pictures, strict=True), DecoderStep(network)
    shrink(
        nn.ModuleList([network, step]),
        lambda: [network.loss([text], [shown], [text]) for text, shown in posts],
    )

    example = _example(network.tokenizer.encode(texts[0]).ids, config.pictures)
    memory = Memory(network)(*example)
    _write(Memory(network), example, _POST_AXES, len(memory), folder / "memory.onnx")
    np.save(folder / "no_picture.npy", network.regions.no_picture.numpy())

    tokens, mask = example[:2]
    inputs = {
        "tokens": (torch.tensor([0, 0, 0]), ("rows",)),
        "parents": (torch.tensor([0, 0, 1]), ("rows",)),
        "position": (torch.tensor([4]), ()),
        "grid": (torch.tensor([[0, 1], [2, 2]]), ("posts", "beams")),
        "seats": (torch.arange(3), ("rows",)),
        "words": (tokens, ("posts", "words")),
        "mask": (mask.repeat(1, 2), ("posts", "memory")),
        **{f"memory{n}": (part, ("posts", "heads", "memory")) for n, part in enumerate(memory)},
        **{f"past{n}": (p[:, :, :4], ("last", "heads", "written")) for n, p in enumerate(memory)},
    }
    example, axes = [v for v, _ in inputs.values()], {name: a for name, (_, a) in inputs.items()}
    _write(step, example, axes, 2 + len(memory), folder / "step.onnx")


def _example(text: list[int], pictures: PictureConfig) -> list[Tensor]:
    tokens, regions = torch.tensor([text, text]), torch.randn(2, 5, pictures.width)
    return [tokens, tokens >= 0, regions, torch.ones(2, 5, dtype=torch.bool)]


def _write(
    network: nn.Module,
    example: Sequence[Tensor],
    axes: Mapping[str, Sequence[str]],
    outputs: int,
    file: Path,
) -> None:
    """`axes` names each input, and those of its first axes that vary."""
    plain = file.with_suffix(".plain")
    names = [f"output{number}" for number in range(outputs)]
    # The tracing exporter takes seconds, where the newer one takes minutes.
    torch.onnx.export(
        network.eval(),
        tuple(example),
        plain,
        input_names=list(axes),
        output_names=names,
        dynamic_axes={name: dict(enumerate(varying)) for name, varying in axes.items()},
        opset_version=20,
        custom_opsets={"com.microsoft": 1},
        dynamo=False,
    )
    model = onnx.load(plain)
    model.graph.ClearField("value_info")  # The tracer's guesses would hold the example's sizes.
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    plain.unlink()
    # Optimised once here, and with the weights apart, it opens in a fraction of the time.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(file), 3
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", f"{file.stem}.data"
    )
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


@torch.no_grad()
def main(model: str, *jobs: str) -> None:
    """`jobs` alternates what to export with the folder to write it to."""
    warnings.simplefilter("ignore")
    checkpoint = Checkpoint.open(Path(model))
    for graph, folder in zip(jobs[::2], map(Path, jobs[1::2]), strict=True):
        torch.manual_seed(0)
        if graph in get_args(Stage):
            export_detector(checkpoint, cast(Stage, graph), folder)
        elif graph == "explainer":
            export_explainer(checkpoint, folder)
        else:
            reader = checkpoint.detector if graph == "detector-pictures" else checkpoint.explainer
            export_pictures(reader.pictures, folder)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except ModelError as error:
        sys.exit(str(error))
