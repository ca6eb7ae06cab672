// Talking to the dashboard's server, and saying so when that fails.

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

export async function post(address, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" } };
  return (await request(address, { ...options, body: JSON.stringify(body) })).json();
}

// Whether the answer was stored.
export async function saveAnswer(key, label, reviewed) {
  try {
    await post("/feedback", { key, label, reviewed });
    showProblem();
    return true;
  } catch (error) {
    showProblem(`Your answer was not saved. ${error.message}`);
    return false;
  }
}
