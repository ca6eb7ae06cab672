// Judging a random sample, one post at a time.

import { request, saveAnswer, showProblem } from "./requests.js";

const LABELS = { yes: true, no: false, skip: null };
const sample = [...document.querySelectorAll("#sample > div")];
const buttons = [...document.querySelectorAll("[data-reply]")];
let place = 0;
let saving = false;
let estimating = Promise.resolve();
let estimateWaits = false;

// However fast the answers come, one estimate runs and one waits.
function estimateSoon() {
  if (estimateWaits) return;
  estimateWaits = true;
  estimating = estimating
    .then(async () => {
      estimateWaits = false;
      const html = await (await request("/review/estimates")).text();
      document.getElementById("estimates").innerHTML = html;
    })
    .catch((error) => showProblem(error.message));
}

function moveTo(next) {
  if (next === sample.length) return location.reload();
  sample[place].hidden = true;
  place = next;
  sample[place].hidden = false;
  document.querySelector("[data-reply=back]").disabled = place === 0;
  saving = false;
}

async function reply(name) {
  if (saving) return;
  if (name === "back") return moveTo(place - 1);
  const { dataset } = sample[place].querySelector(".post");
  if (name === "skip" && !dataset.answered) return moveTo(place + 1);
  saving = true;
  if (await saveAnswer(dataset.key, LABELS[name], true)) {
    dataset.answered = "yes";
    moveTo(place + 1);
    if (!saving) estimateSoon();
  } else {
    saving = false;
  }
}

for (const button of buttons) button.addEventListener("click", () => reply(button.dataset.reply));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  buttons.find((button) => button.ariaKeyShortcuts === event.key.toLowerCase())?.click();
});
