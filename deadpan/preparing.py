"""Having the models ready before they are used, where the work can show its progress."""

from importlib.util import find_spec

from deadpan.models.checkpoint import Checkpoint
from deadpan.models.engines import choose, exported
from deadpan.models.errors import ModelError
from deadpan.models.settings import ModelSettings
from deadpan.terminal import say


def prepare_models(settings: ModelSettings) -> Checkpoint:
    checkpoint = Checkpoint.open(settings.model)
    checkpoint.fetch_backbones(explainer=settings.explain)
    if choose(settings)[1] == "int8":
        exported.prepare(checkpoint, explainer=settings.explain, say=say)
    return checkpoint


def need_extra(purpose: str) -> None:
    if not all(map(find_spec, ("matplotlib", "peft", "sacrebleu", "sklearn"))):
        raise ModelError(
            f"{purpose} needs the `train` extra. In a checkout: pip install '.[train]'"
        )
