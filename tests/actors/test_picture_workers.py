import asyncio
import io
from contextlib import closing

import psutil
import pytest
from PIL import Image

from deadpan.actors.picture_workers import PictureWorkers
from deadpan.errors import PictureUnavailable
from deadpan.models.checkpoint import Checkpoint


def test_a_dead_decoder_is_replaced_and_a_bad_picture_is_only_unreadable():
    Image.new("RGB", (9, 9), "red").save(file := io.BytesIO(), "PNG")
    others = set(psutil.Process().children())

    async def story():
        workers = PictureWorkers(Checkpoint.open().detector.pictures, "never", 1)
        await workers.look(file.getvalue(), "")
        for child in set(psutil.Process().children()) - others:
            if "deadpan.streaming.workers" in " ".join(child.cmdline()):
                child.kill()
        with pytest.raises(PictureUnavailable, match="unreadable"):
            await workers.look(b"junk", "")
        with closing(workers):
            return await workers.look(file.getvalue(), "")

    assert asyncio.run(story()).pixels[0, 0].tolist() == [255, 0, 0]
