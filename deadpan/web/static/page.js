// The server draws everything. This keeps it fresh, and sends what the buttons say.
"use strict";

const REFRESH_MS = 3000;
const live = document.getElementById("live");
let noticeTimer;
let edits = 0;

function notify(text, failed = false) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  notice.className = failed ? "error" : "";
  notice.hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), failed ? 10000 : 4000);
}

async function send(path, body) {
  try {
    const response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!response.ok) notify(await response.text(), true);
    return response.ok;
  } catch {
    notify("Not saved: the daemon is not answering.", true);
    return false;
  } finally {
    edits += 1;
  }
}

// Nothing may move under someone who is reading it, or about to press a button in it.
function inUse(region) {
  const selection = getSelection();
  return (
    region.matches(":hover") ||
    region.querySelector(":focus-visible") !== null ||
    (!selection.isCollapsed && region.contains(selection.anchorNode)) ||
    (region.id === "posts" && region.getBoundingClientRect().top < 0)
  );
}

async function refresh() {
  const editsBefore = edits;
  const response = await fetch(location.href).catch(() => null);
  if (live) live.classList.toggle("lost", !response?.ok);
  if (!response?.ok) return;
  if (document.querySelector("[data-retry]")) return location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (edits !== editsBefore) return;
  for (const region of document.querySelectorAll("[data-live]")) {
    const replacement = fresh.getElementById(region.id);
    if (!replacement || (region.hasAttribute("data-hold") && inUse(region))) continue;
    for (const open of region.querySelectorAll("details[open][id]")) {
      fresh.getElementById(open.id)?.setAttribute("open", "");
    }
    region.replaceChildren(...replacement.childNodes);
    // The review queue is followed only until it has something in it.
    for (const name of ["data-live", "data-waiting"]) {
      region.toggleAttribute(name, replacement.hasAttribute(name));
    }
  }
}

async function keepFresh() {
  if (!live && !document.querySelector("[data-retry], [data-waiting]")) return;
  const began = performance.now();
  if (!document.hidden && live?.ariaPressed !== "false") await refresh().catch(() => null);
  // A slow page is asked for less often, so that it takes at most a tenth of a core from scoring.
  setTimeout(keepFresh, Math.max(REFRESH_MS, 10 * (performance.now() - began)));
}

async function label(button) {
  const undo = button.ariaPressed === "true";
  const sarcastic = undo ? null : button.dataset.sarcastic === "true";
  const { id, source } = button.closest("article").dataset;
  if (!(await send("/feedback", { id, source, sarcastic }))) return;
  for (const other of button.parentElement.children) other.ariaPressed = other === button && !undo;
  notify(undo ? "Label removed." : `Labelled as ${sarcastic ? "" : "not "}sarcastic.`);
}

async function mute({ phrase, topic }) {
  if (!confirm(`Stop tagging “${phrase}” as ${topic} in new posts?`)) return;
  if (await send("/review", { action: "mute", phrase, topic })) notify(`Muted “${phrase}”.`);
}

async function decide(form, action) {
  const decision = { action, phrase: form.dataset.phrase, topic: form.dataset.topic };
  for (const input of form.querySelectorAll("input")) {
    if (action === "accept" && input.value !== input.defaultValue) {
      decision[input.name] = input.type === "number" ? input.valueAsNumber : input.value;
    }
  }
  form.inert = true;
  if (await send("/review", decision)) {
    const done = { accept: "Accepted", reject: "Rejected", mute: "Muted" }[action];
    notify(`${done} “${decision.spelling ?? decision.phrase}”.`);
    // It stays in place, or the next phrase's buttons would slide under a second click.
    form.classList.add("decided");
    form.querySelector(".actions").textContent = done;
    await refresh();
  } else {
    form.inert = false;
  }
}

document.addEventListener("click", ({ target }) => {
  if (target === live) {
    live.ariaPressed = live.ariaPressed !== "true";
    live.textContent = live.ariaPressed === "true" ? "Live" : "Paused";
  } else if (target.matches("[data-sarcastic]")) label(target);
  else if (target.matches("[data-mute]")) mute(target.dataset);
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches(".candidate")) return;
  event.preventDefault();
  decide(event.target, event.submitter.value);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters select")) target.form.requestSubmit();
});

setTimeout(keepFresh, REFRESH_MS);
