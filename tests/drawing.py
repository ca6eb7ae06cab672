import io

from PIL import Image, ImageDraw


def screenshot(*lines):
    """A PNG file of printed words."""
    page, file = Image.new("RGB", (640, 300), "white"), io.BytesIO()
    ImageDraw.Draw(page).text((30, 60), "\n".join(lines), "black", font_size=44, spacing=24)
    page.save(file, "PNG")
    return file.getvalue()
