"""One result, as `deadpan analyze` prints it."""

from deadpan.printable import printable
from deadpan.records import PICTURE_NOT_NEEDED, Result


def in_words(result: Result) -> str:
    if result.status == "unsupported_language":
        lines = [f"Not scored: the models read English, and this looks like '{result.lang}'."]
    elif result.score is None:
        lines = ["Not scored: there is no text and no readable picture."]
    else:
        verdict = "Sarcastic" if result.sarcastic else "Not sarcastic"
        marked = ", as its author marks it" if result.marker else ""
        lines = [f"{verdict}{marked} (score {result.score:.2f}, threshold {result.threshold:.2f})"]
    if result.sentiment:
        lines.append(f"Sentiment, as meant: {result.sentiment}")
    if result.target:
        lines.append(f"Aimed at: {printable(result.target)}")
    if result.status == "text_cut":
        lines.append("The post is longer than the models read.")
    if result.image_text:
        lines.append(f"Read in the picture: {printable(result.image_text)}")
    if result.explanation:
        lines.append(f"Meaning (generated): {printable(result.explanation)}")
    if result.image_status == PICTURE_NOT_NEEDED:
        lines.append("The words settle it, whatever the picture shows.")
    elif result.image_status:
        lines.append(f"A picture was left out: {result.image_status.replace('_', ' ')}.")
    return "\n".join(lines)
