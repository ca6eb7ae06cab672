"""The optimisation loop. It saves its state as it goes, and resumes from it."""

import hashlib
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import peft
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from deadpan.models.config import LoraConfig
from deadpan.models.errors import ModelError
from deadpan.models.training.recipes import Schedule

Example = TypeVar("Example")
_SAVE_EVERY_SECONDS = 60


@dataclass(frozen=True)
class Step:
    stage: str
    done: int
    total: int
    loss: float | None = None


Progress = Callable[[Step], None]


def add_adapters(backbone: nn.Module, lora: LoraConfig) -> None:
    config = peft.LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=lora.layers)
    peft.inject_adapter_in_model(config, backbone)


def shuffled_batches(
    examples: Sequence[Example], size: int, length: Callable[[Example], Any], epoch: int
) -> list[list[Example]]:
    """Batches of similar length in random order; the same ones whenever an epoch is repeated."""
    chance = random.Random(epoch)
    pool = chance.sample(examples, len(examples))
    batches = []
    for start in range(0, len(pool), 50 * size):
        similar = sorted(pool[start : start + 50 * size], key=length)
        batches += [similar[first : first + size] for first in range(0, len(similar), size)]
    chance.shuffle(batches)
    return batches


def fit(
    network: Any,
    batches: Sequence[list[Example]],
    loss_of: Callable[[list[Example]], Tensor],
    schedule: Schedule,
    state_file: Path,
    progress: Progress,
) -> None:
    trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
    adapters = [p for name, p in trained.items() if name.startswith("backbone.")]
    heads = [p for name, p in trained.items() if not name.startswith("backbone.")]
    optimiser = torch.optim.AdamW([{"params": adapters}, {"params": heads}], fused=True)
    run = f"{network.config!r}{schedule!r}{len(batches)}"
    state = _State(state_file, hashlib.sha256(run.encode()).hexdigest(), trained, optimiser)

    network.train()
    # Dropout inside the backbone costs a CPU a fifth of each step; adapters overfit little.
    network.backbone.eval()
    saved_at = time.monotonic()
    for step in range(state.restore(), len(batches)):
        torch.manual_seed(step)  # A resumed run then ends with the same weights.
        scale = _rate_scale(step, len(batches), schedule.warm_up)
        optimiser.param_groups[0]["lr"] = schedule.adapter_rate * scale
        optimiser.param_groups[1]["lr"] = schedule.head_rate * scale
        loss = loss_of(batches[step])
        loss.backward()
        nn.utils.clip_grad_norm_(trained.values(), 1.0, error_if_nonfinite=True)
        optimiser.step()
        optimiser.zero_grad()
        if step + 1 == len(batches) or time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
            state.save(step + 1)
            saved_at = time.monotonic()
        progress(Step(state_file.stem, step + 1, len(batches), loss.item()))
    network.eval()


def _rate_scale(step: int, total: int, warm_up: float) -> float:
    """Rises linearly through the warm-up, then falls linearly."""
    rising = max(1.0, warm_up * total)
    return min((step + 1) / rising, (total - step) / max(1.0, total - rising), 1.0)


@dataclass
class _State:
    file: Path
    run: str
    parameters: dict[str, nn.Parameter]
    optimiser: torch.optim.Optimizer

    def save(self, steps_done: int) -> None:
        tensors: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            tensors[name] = parameter.detach()
            tensors |= {f"{name}:{key}": v for key, v in self.optimiser.state[parameter].items()}
        self.file.parent.mkdir(parents=True, exist_ok=True)
        partial = self.file.with_suffix(".partial")
        save_file(tensors, partial, {"run": self.run, "steps_done": str(steps_done)})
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
            name, _, moment = key.partition(":")
            parameter = self.parameters[name]
            if moment:
                self.optimiser.state[parameter][moment] = tensor.to(parameter.device, copy=True)
            else:
                parameter.copy_(tensor)
        return int(notes["steps_done"])
