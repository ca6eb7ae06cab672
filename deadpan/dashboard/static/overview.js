// Keeps the overview up to date. The server renders everything; this swaps in what changed.

import { request, saveAnswer, showProblem } from "./requests.js";
import { offerTrial } from "./trial.js";

const PAUSE_MS = 5000;
const filters = document.getElementById("filters");
const liveParts = [...document.querySelectorAll("[data-live]")];
const served = new Map(liveParts.map((part) => [part.id, part.innerHTML]));
let shownQuery = location.search;
let latest = 0;
let loading = 0;
let stale = false;

// A list that moved under the pointer would turn "Right" on one post into "Right" on another.
function inUse(part) {
  if (part.matches("select:focus") || part.querySelector(":focus-visible")) return true;
  return part.id === "posts" && matchMedia("(hover: hover)").matches && part.matches(":hover");
}

function swap(part, fresh) {
  const open = [...part.querySelectorAll("details[open]")].map((details) => details.id);
  served.set(part.id, fresh.innerHTML);
  part.innerHTML = fresh.innerHTML;
  for (const details of part.querySelectorAll("details")) details.open = open.includes(details.id);
}

async function load({ asked }) {
  const turn = ++latest;
  loading++;
  document.body.classList.toggle("loading", asked);
  try {
    const html = await (await request(location.href)).text();
    if (turn !== latest) return;
    const page = new DOMParser().parseFromString(html, "text/html");
    if (!page.getElementById("figures")) throw new Error(page.querySelector("main p").textContent);
    for (const part of liveParts) {
      const fresh = page.getElementById(part.id);
      const changed = fresh.innerHTML !== served.get(part.id);
      if (changed && (asked || !inUse(part))) swap(part, fresh);
    }
    if (stale) showProblem();
    stale = false;
    offerTrial();
  } catch (error) {
    stale = true;
    showProblem(`${error.message} What you see may be out of date.`);
  } finally {
    if (!--loading) document.body.classList.remove("loading");
  }
}

async function follow() {
  const started = performance.now();
  if (document.getElementById("follow").checked && !document.hidden && !loading) {
    await load({ asked: false });
  }
  // A slow view waits longer, which leaves the processor to the pipeline.
  setTimeout(follow, Math.max(PAUSE_MS, 5 * (performance.now() - started)));
}

filters.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = [...new FormData(filters, event.submitter)].filter(([, value]) => value);
  const listed = document.querySelectorAll(".post").length;
  history.pushState(null, "", `/?${new URLSearchParams(fields)}`);
  shownQuery = location.search;
  await load({ asked: true });
  if (event.submitter?.id === "more") {
    document.querySelectorAll(".post")[listed]?.querySelector("a, button")?.focus();
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.form === filters && target.matches("select")) filters.requestSubmit();
});

addEventListener("popstate", () => location.search === shownQuery || location.reload());

document.getElementById("posts").addEventListener("click", async ({ target }) => {
  if (!target.matches(".answers button")) return;
  const label = target.ariaPressed === "true" ? null : target.dataset.label === "true";
  if (await saveAnswer(target.closest(".post").dataset.key, label, false)) {
    for (const button of target.parentElement.children) {
      button.ariaPressed = String(button === target && label !== null);
    }
  }
});

document.getElementById("figures").addEventListener("pointerover", ({ target }) => {
  const readout = document.getElementById("readout");
  if (!readout) return;
  readout.dataset.resting ??= readout.textContent;
  readout.textContent = target.matches(".column") ? target.textContent : readout.dataset.resting;
});

offerTrial();
setTimeout(follow, PAUSE_MS);
