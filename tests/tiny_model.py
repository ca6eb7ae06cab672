"""An untrained model folder of the real architecture, for tests in which scores do not matter."""

import sys
from pathlib import Path

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from deadpan.models import checkpoint
from deadpan.models.adapters import trained_weights
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.detector import DetectorNetwork
from deadpan.models.exmore import ExMore

WORDS = ["<s>", "<pad>", "</s>", "<unk>", "love", "hate", "the", "train", "rain", "delay", "."]


def write_tiny_model(folder: Path) -> Path:
    _write_backbones(folder)
    shipped = Checkpoint.open()
    pictures = shipped.detector.pictures.model_copy(
        update={"backbone": str(folder / "picture"), "library": "siglip", "width": 16, "pixels": 32}
    )
    both = {"pictures": pictures, "lora": None, "tuned": None}
    amif = shipped.detector.amif.model_copy(update={"width": 16})
    detector = shipped.detector.model_copy(
        update=both | {"backbone": str(folder / "text"), "amif": amif}
    )
    explainer = shipped.explainer.model_copy(
        update=both | {"backbone": str(folder / "bart"), "feed_forward": 16, "max_new_tokens": 8}
    )
    checkpoint.write(folder, "detector", detector, trained_weights(DetectorNetwork(detector)))
    checkpoint.write(folder, "explainer", explainer, trained_weights(ExMore(explainer)))
    return folder


def _write_backbones(folder: Path) -> None:
    torch.manual_seed(0)
    tokenizer = Tokenizer(models.WordLevel({w: n for n, w in enumerate(WORDS)}, "<unk>"))
    tokenizer.add_special_tokens(WORDS[:4])
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    small = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    bart = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in [("layers", 1), ("attention_heads", 2), ("ffn_dim", 32)]
    }
    for name, network in {
        "text": hf.BertModel(hf.BertConfig(vocab_size=len(WORDS), hidden_size=16, **small)),
        "picture": hf.SiglipVisionModel(
            hf.SiglipVisionConfig(image_size=32, patch_size=8, hidden_size=16, **small)
        ),
        "bart": hf.BartForConditionalGeneration(
            hf.BartConfig(vocab_size=len(WORDS), d_model=32, **bart)
        ),
    }.items():
        network.save_pretrained(folder / name)
        tokenizer.save(str(folder / name / "tokenizer.json"))


if __name__ == "__main__":
    write_tiny_model(Path(sys.argv[1]))
