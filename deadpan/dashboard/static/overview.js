// Keeps the overview up to date. The server renders everything; this swaps in what changed.
// The address, the filters, the figures and the posts change together, or not at all.

import { fetchPage, keepUncovered, readersZone, request, saveAnswer, showProblem } from "./common.js";
import { addressAfter, shownQuery } from "./filters.js";
import { offerTrial } from "./trial.js";

const PAUSE_MS = 5000;
const part = (id) => document.getElementById(id);
const liveParts = () => [...document.querySelectorAll("[data-live]")];
const served = new Map(liveParts().map((live) => [live.id, live.innerHTML]));
const unfolded = new Map();
let turns = 0;
let opening = false;
let stale = false;

// A list that moved under the pointer would turn "Right" on one post into "Right" on another.
function inUse(live) {
  if (live.id === "position") return inUse(part("list"));
  if (live.matches("select:focus") || live.querySelector("select:focus, :is(a, button):focus-visible")) return true;
  return live.id === "list" && matchMedia("(hover: hover)").matches && live.matches(":hover");
}

async function fetchOverview(address) {
  const page = await fetchPage(address);
  if (!page.getElementById("view")) throw new Error(page.querySelector("main p").textContent);
  return page;
}

// What the reader has opened stays open. On a phone the long cards start folded.
function settle() {
  const isPhone = matchMedia("(max-width: 720px)").matches;
  for (const details of document.querySelectorAll("details")) {
    details.open = unfolded.get(details.id) ?? (details.matches(".fold") && !isPhone);
  }
  const other = part("other-zone");
  if (other && (shownQuery().get("tz") ?? "UTC") !== readersZone) {
    Object.assign(other, { href: inReadersZone(), textContent: `Use ${readersZone}.`, hidden: false });
  }
  keepUncovered();
  offerTrial();
}

function inReadersZone() {
  const query = shownQuery();
  query.set("tz", readersZone);
  return `/?${query}`;
}

async function open(address, record = "pushState") {
  const turn = ++turns;
  const { hash } = new URL(address, location);
  opening = true;
  document.body.classList.add("loading");
  try {
    const page = await fetchOverview(address);
    if (turn !== turns) return;
    const focused = document.activeElement.id;
    for (const id of ["run", "view", "posts", "rankings", "health"]) part(id).replaceWith(page.getElementById(id));
    for (const live of liveParts()) served.set(live.id, live.innerHTML);
    history[record](null, "", `/?${shownQuery()}`);
    stale = false;
    showProblem();
    settle();
    part(hash.slice(1) || focused)?.focus({ preventScroll: true });
    if (hash) part("posts").scrollIntoView();
  } catch (error) {
    if (turn !== turns) return;
    part("filters").reset();
    history.replaceState(null, "", `/?${shownQuery()}`);
    showProblem(`${error.message} The page stays as it was.`);
  }
  opening = false;
  document.body.classList.remove("loading");
}

// A mark may have changed in another tab, and shows even while the list holds still.
function copyMarks(page) {
  const fresh = new Map([...page.querySelectorAll(".post")].map((card) => [card.dataset.key, card]));
  for (const button of document.querySelectorAll(".answers button")) {
    const twin = fresh.get(button.closest(".post").dataset.key)?.querySelector(`.${button.className}`);
    if (twin) button.setAttribute("aria-pressed", twin.getAttribute("aria-pressed"));
  }
}

async function refresh() {
  const turn = turns;
  try {
    const page = await fetchOverview(`/?${shownQuery()}`);
    if (turn !== turns) return;
    copyMarks(page);
    const selects = (root) => root.querySelectorAll("#filters select").length;
    if (selects(page) !== selects(document) && !part("filters").matches(":focus-within")) {
      part("filters").replaceWith(page.getElementById("filters").cloneNode(true));
    }
    for (const live of liveParts()) {
      const html = page.getElementById(live.id)?.innerHTML ?? served.get(live.id);
      if (html === served.get(live.id) || inUse(live)) continue;
      served.set(live.id, html);
      live.innerHTML = html;
    }
    settle();
    if (stale) showProblem();
    stale = false;
  } catch (error) {
    stale = true;
    showProblem(`${error.message} What you see may be out of date.`);
  }
}

async function follow() {
  const started = performance.now();
  if (part("follow").checked && !document.hidden && !opening) await refresh();
  // A slow view waits longer, which leaves the processor to the pipeline.
  setTimeout(follow, Math.max(PAUSE_MS, 5 * (performance.now() - started)));
}

async function mark(button) {
  const label = button.ariaPressed === "true" ? null : button.dataset.label === "true";
  if (!(await saveAnswer(button.closest(".post"), label, false))) return;
  if (!opening) turns++; // A page on its way was made before this mark.
  for (const other of button.parentElement.children) {
    other.ariaPressed = String(other === button && label !== null);
  }
}

// Fetched first, so that a refusal is said in words and not saved as a file.
async function download(link) {
  link.ariaBusy = "true";
  try {
    const response = await request(link.href);
    const name = response.headers.get("content-disposition").match(/filename="(.*)"/)[1];
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    showProblem(error.message);
  }
  link.ariaBusy = null;
}

document.addEventListener("submit", (event) => {
  if (event.target.id !== "filters") return;
  event.preventDefault();
  open(addressAfter());
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.id === "filters" && target.matches("select")) open(addressAfter(target));
});

document.addEventListener("click", (event) => {
  const { target } = event;
  const summary = target.closest("summary");
  const link = target.closest("main a[href^='/']");
  if (summary) unfolded.set(summary.parentElement.id, !summary.parentElement.open);
  if (target.matches(".answers button") && event.detail < 2) mark(target);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const address = link.getAttribute("href");
  if (link.hasAttribute("download")) {
    event.preventDefault();
    if (!link.ariaBusy) download(link);
  } else if (new URL(address, location).pathname === "/") {
    event.preventDefault();
    open(address).then(() => address.includes("#") || link.id.startsWith("per-") || scrollTo(0, 0));
  }
});

document.addEventListener("pointerover", ({ target }) => {
  if (part("readout")) part("readout").textContent = target.matches(".chart .column") ? target.textContent : "";
});

addEventListener("popstate", () => {
  if (location.search !== `?${shownQuery()}`) open(location.search || "/", "replaceState");
});

history.replaceState(null, "", `/?${shownQuery()}${location.hash}`);
settle();
if ("anyZone" in part("filters").dataset && (shownQuery().get("tz") ?? "UTC") !== readersZone) {
  open(`/?${new URLSearchParams([...shownQuery()].filter(([name]) => name !== "tz"))}`, "replaceState");
}
setTimeout(follow, PAUSE_MS);
