// Judging a random sample, one post at a time. Until the page is left, every answer can be changed.

import { fetchPage, saveAnswer, showProblem } from "./common.js";

const LABELS = { yes: true, no: false, unsure: null };
const WORDS = { yes: "Sarcastic", no: "Not sarcastic", unsure: "Can't tell" };
const sample = document.getElementById("sample");
const buttons = [...document.querySelectorAll("#replies button")];
const replies = [];
let place = 0;
let busy = false;

function show(saved = "") {
  const count = sample.children.length;
  for (const [at, holder] of [...sample.children].entries()) holder.hidden = at !== place;
  document.getElementById("end").hidden = place < count;
  for (const button of buttons) {
    const { reply, move } = button.dataset;
    if (reply) button.ariaPressed = String(replies[place] === reply);
    button.disabled = reply ? place === count : move === "back" ? place === 0 : !replies[place];
  }
  const answer = replies[place] ? ` You answered “${WORDS[replies[place]]}”.` : "";
  document.getElementById("progress").textContent =
    (place < count ? `Post ${place + 1}.${answer} ` : "") + saved;
}

async function drawMore() {
  try {
    sample.append(...(await fetchPage("/review/more")).body.children);
    showProblem();
    return true;
  } catch (error) {
    showProblem(error.message);
    return false;
  }
}

async function forward() {
  if (place + 1 < sample.children.length || (await drawMore())) place++;
}

async function press({ reply, move }) {
  if (busy) return; // Whatever is typed meanwhile was meant for no post that has been seen.
  busy = true;
  let saved = "";
  if (move === "back") {
    place--;
  } else if (move) {
    await forward();
  } else if (await saveAnswer(sample.children[place].querySelector(".post"), LABELS[reply], true)) {
    replies[place] = reply;
    saved = `Saved “${WORDS[reply]}” for post ${place + 1}.`;
    await forward();
  }
  show(saved);
  busy = false;
}

for (const button of buttons) {
  button.addEventListener("click", ({ detail }) => {
    // The second half of a double click would answer for the next post.
    if (detail < 2 || button.dataset.move) press(button.dataset);
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  buttons.find((button) => button.ariaKeyShortcuts === event.key.toLowerCase())?.click();
});
