"""The optimisation loop. It saves its state as it goes, and resumes from it."""

import hashlib
import itertools
import random
import re
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import peft
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from deadpan.models.errors import ModelError
from deadpan.models.progress import Progress, Step
from deadpan.models.training import int8
from deadpan.models.training.recipes import Schedule

Example = TypeVar("Example")
_SAVE_EVERY_SECONDS = 60


def make_trainable(network: Any) -> None:
    """Add the adapters, and thaw the weights, that the network's settings name."""
    if lora := network.config.lora:
        config = peft.LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=lora.layers)
        peft.inject_adapter_in_model(config, network.backbone)
    for name, parameter in network.backbone.named_parameters():
        if network.config.tuned and re.fullmatch(network.config.tuned, name):
            parameter.requires_grad_(True)


def shuffled_batches(
    examples: Sequence[Example], size: int, length: Callable[[Example], Any], seed: int
) -> list[list[Example]]:
    """Batches of similar length in random order; the same ones for the same seed."""
    chance = random.Random(seed)
    pool = chance.sample(examples, len(examples))
    batches = []
    for start in range(0, len(pool), 200 * size):
        similar = sorted(pool[start : start + 200 * size], key=length)
        batches += [similar[first : first + size] for first in range(0, len(similar), size)]
    chance.shuffle(batches)
    return batches


def fit(
    network: Any,
    epochs: Sequence[Sequence[list[Example]]],
    loss_of: Callable[[list[Example]], Tensor],
    schedule: Schedule,
    state_file: Path,
    progress: Progress,
    quality: Callable[[], float] | None = None,
) -> None:
    """`quality` measures the network on validation data, for `schedule.keep_best`."""
    batches = [batch for epoch in epochs for batch in epoch]
    epoch_ends = set(itertools.accumulate(map(len, epochs)))
    trained = {
        name: parameter
        for name, parameter in network.named_parameters()
        if parameter.requires_grad and not re.fullmatch(schedule.frozen or "", name)
    }
    backbone = [p for name, p in trained.items() if name.startswith("backbone.")]
    heads = [p for name, p in trained.items() if not name.startswith("backbone.")]
    optimiser = torch.optim.AdamW([{"params": backbone}, {"params": heads}], fused=True)
    run = f"{network.config!r}{schedule!r}{len(batches)}{batches[:1]}{batches[-1:]}"
    state = _State(state_file, hashlib.sha256(run.encode()).hexdigest(), trained, optimiser)

    network.eval()
    # Measured before any state is restored, so that a resumed run rounds in the same way.
    precision = (
        int8.frozen_layers_in_int8(network.backbone, lambda: [*map(loss_of, batches[:4])])
        if schedule.int8 and int8.available(heads[0].device)
        else nullcontext()
    )
    with precision:
        saved_at = time.monotonic()
        for step in range(state.restore(), len(batches)):
            torch.manual_seed(step)  # A resumed run then ends with the same weights.
            network.train().backbone.train(schedule.backbone_dropout)
            scale = _rate_scale(step, len(batches), schedule)
            optimiser.param_groups[0]["lr"] = schedule.backbone_rate * scale
            optimiser.param_groups[1]["lr"] = schedule.head_rate * scale
            loss = loss_of(batches[step])
            loss.backward(inputs=list(trained.values()))
            nn.utils.clip_grad_norm_(trained.values(), 1.0, error_if_nonfinite=True)
            optimiser.step()
            optimiser.zero_grad()
            network.eval()
            if quality and schedule.keep_best and step + 1 in epoch_ends:
                state.offer(quality())
            if step + 1 == len(batches) or time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                state.save(step + 1)
                saved_at = time.monotonic()
            progress(Step(state_file.stem, step + 1, len(batches), loss.item()))
    for name, best in state.best.items():
        trained[name].data.copy_(best)


def _rate_scale(step: int, total: int, schedule: Schedule) -> float:
    """Rises linearly through the warm-up, then falls linearly."""
    rising = max(1.0, schedule.warm_up * total)
    falling = (total - step) / max(1.0, total - rising) if schedule.decay else 1.0
    return min((step + 1) / rising, falling, 1.0)


@dataclass
class _State:
    file: Path
    run: str
    parameters: dict[str, nn.Parameter]
    optimiser: torch.optim.Optimizer
    best: dict[str, Tensor] = field(default_factory=dict)
    best_quality: float = -torch.inf

    def offer(self, quality: float) -> None:
        if quality > self.best_quality:
            self.best = {name: p.detach().clone() for name, p in self.parameters.items()}
            self.best_quality = quality

    def save(self, steps_done: int) -> None:
        tensors = {f"{name}:best": best for name, best in self.best.items()}
        for name, parameter in self.parameters.items():
            tensors[name] = parameter.detach()
            tensors |= {f"{name}:{key}": v for key, v in self.optimiser.state[parameter].items()}
        self.file.parent.mkdir(parents=True, exist_ok=True)
        partial = self.file.with_suffix(".partial")
        notes = {"run": self.run, "steps_done": str(steps_done), "best": str(self.best_quality)}
        save_file(tensors, partial, notes)
        partial.replace(self.file)

    @torch.no_grad()
    def restore(self) -> int:
        if not self.file.exists():
            return 0
        with safe_open(self.file, "pt") as opened:
            notes = opened.metadata()
        if notes["run"] != self.run:
            raise ModelError(
                f"{self.file} belongs to a run with other settings or data. "
                "Delete it to start again, or choose another --out."
            )
        for key, tensor in load_file(self.file).items():
            name, _, part = key.partition(":")
            parameter = self.parameters[name]
            if part == "best":
                self.best[name] = tensor.clone()
            elif part:
                self.optimiser.state[parameter][part] = tensor.to(parameter.device, copy=True)
            else:
                parameter.copy_(tensor)
        self.best_quality = float(notes["best"])
        return int(notes["steps_done"])
