// The box for trying a post.

import { post } from "./common.js";

const LARGEST_PICTURE_MB = 10;
const form = document.getElementById("trial");
const part = (name) => document.getElementById(`trial-${name}`);
let busy = false;

export function offerTrial() {
  const up = Boolean(document.querySelector("[data-can-try]"));
  form.querySelector("fieldset").hidden = !up;
  part("off").hidden = up;
}

function dataUri(file) {
  if (file.size > LARGEST_PICTURE_MB * 2 ** 20) {
    throw new Error(`Choose a picture under ${LARGEST_PICTURE_MB} MB.`);
  }
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error("That picture cannot be read."));
    reader.readAsDataURL(file);
  });
}

function show(note, result = {}) {
  const scored = typeof result.score === "number";
  const verdict = result.sarcastic ? "Sarcastic" : "Not sarcastic";
  part("verdict").hidden = !scored;
  part("verdict").textContent = scored ? `${verdict}, score ${result.score.toFixed(2)}` : "";
  part("verdict").classList.toggle("flagged", Boolean(result.sarcastic));
  part("note").textContent = note;
  part("explanation").textContent = result.explanation ?? "";
  part("explanation").parentElement.hidden = !result.explanation;
}

function remarks({ score, sentiment, target, threshold, marker, status, image_status: picture }) {
  return [
    score == null && "Not scored",
    sentiment && `meant as ${sentiment}`,
    target && `aimed at ${target}`,
    marker ? "marked as sarcasm by its author" : threshold && `flagged from ${threshold.toFixed(2)}`,
    status?.replaceAll("_", " "),
    picture && `picture not used: ${picture.replaceAll("_", " ")}`,
  ].filter(Boolean).join(" · ");
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (busy) return;
  busy = true;
  show("Analyzing…");
  try {
    const images = await Promise.all([...form.elements.picture.files].map(dataUri));
    const result = await post("/analyze", { text: form.elements.text.value, images });
    show(remarks(result), result);
  } catch (error) {
    show(error.message);
  }
  busy = false;
});
