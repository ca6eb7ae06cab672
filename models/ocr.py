"""The words in a picture, read with RapidOCR, whose models come in its wheel."""

import re
import threading
from typing import Any

import numpy as np
from PIL import Image

from deadpan.models import language

SIDE = 640
"""Pictures are read at about this many pixels on the long side."""

# Finding the lines costs by the pixel, and needs less detail.
_FINDING_SIDE, _LARGE_FINDING_SIDE = 320, 224
_LEAST_SIDE = 32  # A line is enlarged to a fixed height, so a sliver would become miles long.
_MOST_LINES = 10
_MOST_WORDS = 40
_SURE = 0.8
_LARGE_LINE, _LARGE_PRINT = 0.045, 0.04  # Of the picture's height, and together of its area.
_WATERMARK = re.compile(r"[@©]\S+|\S+\.(?i:com|net|org)\S*|[a-z_]{14,}")


class WordReader:
    """Safe from any thread. Loaded by the first picture, since that takes a second."""

    def __init__(self, *, watermarks: bool) -> None:
        self._watermarks = watermarks
        self._engine: Any = None
        self._loading = threading.Lock()

    def __call__(self, image: Image.Image, *, large_only: bool = False) -> str:
        """In reading order. Empty when there are none, or they are not English.

        `large_only` reads a meme's caption, and leaves small print, signs and watermarks.
        """
        from rapidocr.utils.process_img import get_rotate_crop_image

        engine = self._load()
        narrow = max(image.size) > 2 * min(image.size)
        small = _bgr(image, _LARGE_FINDING_SIDE if large_only and not narrow else _FINDING_SIDE)
        boxes = getattr(engine(small), "boxes", None)
        if boxes is None or not len(boxes):
            return ""
        boxes = boxes / np.array(small.shape[1::-1], np.float32)
        # A meme's caption and a screenshot's message are its largest print.
        heights = np.ptp(boxes[..., 1], axis=1)
        areas = np.ptp(boxes[..., 0], axis=1) * heights
        if large_only:
            boxes, areas = boxes[heights >= _LARGE_LINE], areas[heights >= _LARGE_LINE]
            if areas.sum() < _LARGE_PRINT:
                return ""
        factor = max(1, max(image.size) // SIDE)
        is_sliver = min(image.size) < factor * _LEAST_SIDE
        sharp = _bgr(image, SIDE)[..., ::-1] if is_sliver else np.asarray(image.reduce(factor))
        boxes *= np.array(sharp.shape[1::-1], np.float32)
        largest = np.sort(np.argsort(-areas)[:_MOST_LINES])
        crops = [get_rotate_crop_image(sharp, box)[..., ::-1] for box in boxes[largest]]
        read = engine.recognize_txt(crops)
        lines = [text for text, score in zip(read.txts, read.scores, strict=True) if score >= _SURE]
        lines = [line for line in lines if any(map(str.isalnum, line))]  # Dots read as bullets.
        if not self._watermarks:
            lines = [line for line in lines if not _WATERMARK.fullmatch(line.strip())]
        words = " ".join(" ".join(lines).split()[:_MOST_WORDS])
        return words if language.detect(words) in (None, "en") else ""

    def _load(self) -> Any:
        with self._loading:
            if self._engine is None:
                from rapidocr import RapidOCR

                self._engine = RapidOCR(
                    params={
                        "Global.log_level": "critical",
                        "Global.use_cls": False,
                        "Global.use_rec": False,  # Calling the engine then only finds the lines.
                        "Global.use_vertical_padding": False,
                        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
                        "Det.limit_type": "min",
                        "Det.limit_side_len": 1,  # Never enlarge.
                        "Rec.rec_batch_num": 1,  # A batch is padded to its longest line.
                        "Rec.rec_img_shape": [3, 48, 16],  # And a line to this width.
                    }
                )
        return self._engine


def _bgr(image: Image.Image, side: int) -> Any:
    shrink = min(1.0, side / max(image.size))
    size = [max(_LEAST_SIDE, round(length * shrink)) for length in image.size]
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=1))[..., ::-1]
