// What every page does: talking to the server, saying so when that fails, and covered pictures.

export const readersZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `deadpan_zone=${readersZone}; path=/; max-age=31536000; samesite=lax`;

export function showProblem(message = "") {
  document.getElementById("problem").textContent = message;
}

export async function request(address, options = {}) {
  let response;
  try {
    response = await fetch(address, options);
  } catch {
    throw new Error("The dashboard's server is not answering.");
  }
  // A page can carry its own complaint, such as a mistyped filter.
  if (response.ok || response.headers.get("content-type")?.startsWith("text/html")) return response;
  const body = await response.json().catch(() => ({}));
  throw new Error(body.detail ?? `The dashboard's server failed (HTTP ${response.status}).`);
}

export async function fetchPage(address) {
  return new DOMParser().parseFromString(await (await request(address)).text(), "text/html");
}

export async function post(address, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" } };
  return (await request(address, { ...options, body: JSON.stringify(body) })).json();
}

const unsaved = new Map();

function showUnsaved(reason = "") {
  const note = document.getElementById("unsaved");
  const posts = [...unsaved.values()].map((text) => `“${text}”`).join(", ");
  note.textContent = unsaved.size ? `Not saved: your answer on ${posts}. ${reason} ` : "";
  if (!unsaved.size) return;
  const dismiss = Object.assign(document.createElement("button"), { textContent: "Dismiss" });
  dismiss.addEventListener("click", () => (unsaved.clear(), showUnsaved()));
  note.append(dismiss);
}

// Whether the answer was stored. If not, the warning stays until it is, or is dismissed.
export async function saveAnswer(card, label, reviewed) {
  const { key } = card.dataset;
  try {
    await post("/feedback", { key, label, reviewed });
    if (unsaved.delete(key)) showUnsaved();
    return true;
  } catch (error) {
    unsaved.set(key, card.querySelector(".text")?.textContent.slice(0, 40) ?? key);
    showUnsaved(error.message);
    return false;
  }
}

const uncovered = new Set();

export function keepUncovered() {
  for (const cover of document.querySelectorAll(".cover")) {
    const { picture: src } = cover.dataset;
    if (!uncovered.has(src)) continue;
    cover.replaceWith(Object.assign(new Image(), { src, alt: "The post's picture" }));
  }
}

document.addEventListener("click", async ({ target }) => {
  if (target.matches(".cover")) {
    uncovered.add(target.dataset.picture);
    keepUncovered();
  } else if (target.id === "sign-out") {
    await post("/sign-out", {}).then(() => location.reload(), (error) => showProblem(error.message));
  }
});
