// Draws a sample, and labels it from the keyboard. page.js has send() and notify().
"use strict";

const LABELS = { 1: true, y: true, 0: false, n: false, "?": null };
let turning = false;

async function turnTo(more) {
  const screen = document.getElementById("labelling");
  const { sample, name } = screen.dataset;
  const response = await fetch(`/label?${new URLSearchParams({ sample, name, ...more })}`).catch(() => null);
  if (!response?.ok) return notify("The next post could not be fetched. Reload the page.", true);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  screen.replaceWith(fresh.getElementById("labelling"));
  scrollTo(0, 0);
}

async function press(key) {
  const { sample, name, item, place } = document.getElementById("labelling").dataset;
  // A key that is pressed before the next post shows must not label it unseen.
  if (turning || !name) return;
  turning = true;
  try {
    if (key === "ArrowLeft") {
      if (place > 1) await turnTo({ place: place - 1, back: "" });
    } else if (item && (await send("/label", { sample: +sample, name, item, sarcastic: LABELS[key] }))) {
      await turnTo({});
    }
  } finally {
    turning = false;
  }
}

document.addEventListener("keydown", (event) => {
  if (!document.querySelector(".keys") || event.repeat) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key !== "ArrowLeft" && !Object.hasOwn(LABELS, key)) return;
  event.preventDefault();
  press(key);
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-key]");
  if (button) press(button.dataset.key);
});

document.getElementById("draw")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const fields = Object.fromEntries(new FormData(form));
  form.inert = true;
  if (await send("/sample", fields)) location.reload();
  else form.inert = false;
});
