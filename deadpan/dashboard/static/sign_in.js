import { post, showProblem } from "./common.js";

document.getElementById("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await post("/sign-in", { token: event.target.elements.token.value.trim() });
    location.reload();
  } catch (error) {
    showProblem(error.message);
  }
});
