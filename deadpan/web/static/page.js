// The server draws everything. This keeps it fresh, and sends what the buttons say.
"use strict";

const REFRESH_MS = 3000;
// An answer that takes longer than this is no longer live.
const LATE_MS = 3000;
const live = document.getElementById("live");
let noticeTimer;
let edits = 0;
let paused = false;
let lastCost = 0;

function notify(text, failed = false) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  notice.className = failed ? "error" : "";
  notice.hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), failed ? 10000 : 4000);
}

async function send(path, body, showFault = (text) => notify(text, true)) {
  try {
    const response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    if (response.status === 401) showFault("Not saved: you are signed out. Reload the page.");
    else if (!response.ok) showFault(await response.text(), response.status);
    return response.ok && response;
  } catch {
    showFault("Not saved: the daemon is not answering.");
    return false;
  } finally {
    edits += 1;
  }
}

// Green only while all of the page is fresh.
function showState(text, kind = "") {
  if (!live) return;
  live.textContent = paused ? "Paused" : text;
  live.className = paused ? "" : kind;
  live.ariaPressed = !paused;
}

// Null if there is no page to be had.
async function load(address) {
  const late = setTimeout(showState, LATE_MS, "No answer", "lost");
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(60000) });
    // The token has changed, or this browser has signed out. The same address will ask for it.
    if (response.status === 401) location.reload();
    if (response.ok) return new DOMParser().parseFromString(await response.text(), "text/html");
    showState("Cannot refresh", "lost");
  } catch {
    showState("No answer", "lost");
  } finally {
    clearTimeout(late);
  }
  return null;
}

// Nothing may move under someone who is reading it, or about to press a button in it.
function inUse(region) {
  const selection = getSelection();
  return (
    // On a touch screen, whatever was last tapped counts as hovered over.
    (matchMedia("(hover: hover)").matches && region.matches(":hover")) ||
    region.querySelector(":focus-visible") !== null ||
    (!selection.isCollapsed && region.contains(selection.anchorNode)) ||
    (region.id === "list" && region.getBoundingClientRect().top < 0)
  );
}

function replaceRegion(region, replacement) {
  if (region.isEqualNode(replacement)) return;
  if (region.hasAttribute("data-options")) {
    const values = (list) => JSON.stringify([...list.options].map((option) => option.value));
    if (values(region) === values(replacement)) return;
  }
  for (const open of region.querySelectorAll("details[open][id]")) {
    replacement.ownerDocument.getElementById(open.id)?.setAttribute("open", "");
  }
  region.replaceChildren(...replacement.childNodes);
  // The review queue is followed only until it has something in it.
  for (const name of ["data-live", "data-waiting"]) {
    region.toggleAttribute(name, replacement.hasAttribute(name));
  }
}

// Returns the names of the regions that were held still, or null if nothing came.
async function refresh() {
  const editsBefore = edits;
  const fresh = await load(location.href);
  if (!fresh) return null;
  if (document.querySelector("[data-retry]")) location.reload();
  const held = [];
  for (const region of edits === editsBefore ? document.querySelectorAll("[data-live]") : []) {
    const replacement = fresh.getElementById(region.id);
    if (region.hasAttribute("data-hold") && inUse(region)) held.push(region.dataset.hold);
    else if (replacement) replaceRegion(region, replacement);
  }
  return held;
}

// A post that is deleted goes, and so does its text above a reply, even from a list that is held.
async function dropDeleted() {
  const count = document.getElementById("labels");
  if (!count) return;
  const posts = [...document.querySelectorAll("article[data-seq]")];
  const query = new URLSearchParams(location.search);
  query.set("posts", posts.map((post) => post.dataset.seq).join(","));
  const fresh = await load(`/standing?${query}`);
  if (!fresh) return;
  count.textContent = fresh.getElementById("labels").textContent;
  for (const post of posts) {
    const thread = post.querySelector(".thread");
    const now = fresh.querySelector(`[data-seq="${post.dataset.seq}"] .thread`);
    if (!now) post.remove();
    else if (now.textContent !== thread.textContent) thread.replaceWith(now);
  }
}

async function update() {
  const follows = live ? !paused : document.querySelector("[data-retry], [data-waiting]");
  const began = performance.now();
  const held = follows ? await refresh() : null;
  // A slow page is asked for less often, so that it takes at most a tenth of a core from scoring.
  // One slow answer is a stall, and no reason to wait.
  const cost = held ? performance.now() - began : 0;
  const wait = Math.max(REFRESH_MS, 10 * Math.min(cost, lastCost));
  lastCost = cost;
  if (held && document.querySelector("#problems p")) showState("Not keeping up", "lost");
  else if (held?.length) showState(`Holding the ${held[0]} still`, "held");
  else if (wait > 2 * REFRESH_MS) showState(`Every ${Math.round(wait / 1000)} s`, "held");
  else if (held) showState("Live");
  if (held || !follows) await dropDeleted();
  if (held) await window.renewExamples?.();
  return wait;
}

async function keepFresh() {
  const wait = document.hidden ? REFRESH_MS : await update().catch(() => REFRESH_MS);
  setTimeout(keepFresh, wait);
}

// Dates that were not shown are dropped. A half-typed one would stop the form, out of sight.
function closeDates() {
  document.querySelector(".dates")?.removeAttribute("open");
  for (const input of document.querySelectorAll(".dates input")) input.value = input.defaultValue;
}

// A tab or a search loads the page anew, which should not send the reader back to its top.
function keepScroll() {
  sessionStorage.setItem("scroll", scrollY);
}

async function label(button) {
  const undo = button.ariaPressed === "true";
  const sarcastic = undo ? null : button.dataset.sarcastic === "true";
  const { id, source } = button.closest("article").dataset;
  if (!(await send("/feedback", { id, source, sarcastic }))) return;
  for (const other of button.parentElement.children) other.ariaPressed = other === button && !undo;
  notify(undo ? "Label removed." : `Labelled as ${sarcastic ? "" : "not "}sarcastic.`);
  await dropDeleted();
}

async function mute({ phrase, topic }) {
  if (!confirm(`Stop tagging “${phrase}” as ${topic} in new posts?`)) return;
  if (await send("/review", { action: "mute", phrase, topic })) notify(`Muted “${phrase}”.`);
}

document.addEventListener("click", ({ target }) => {
  if (target === live) {
    paused = !paused;
    showState("Resuming", "held");
    if (!paused) update();
  } else if (target.matches(".tabs > a")) keepScroll();
  else if (target.matches("[data-sarcastic]")) label(target);
  else if (target.matches("[data-mute]")) mute(target.dataset);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters select")) target.form.requestSubmit();
});

document.addEventListener("submit", ({ target }) => {
  if (target.matches("[data-keep-scroll]")) keepScroll();
});

for (const type of ["pointerdown", "focusin", "change"]) {
  document.addEventListener(type, ({ target }) => {
    if (!target.closest(".dates")) closeDates();
  }, true);
}

document.addEventListener("keydown", ({ key, target }) => {
  const open = target.closest("details[open]") ?? document.querySelector(".dates[open]");
  if (key !== "Escape" || !open) return;
  open.open = false;
  closeDates();
  open.querySelector("summary").focus();
});

// After Back, a browser would put back what was typed on the way out.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form.filters")) form.reset();
  if (sessionStorage.scroll) scrollTo(0, Number(sessionStorage.scroll));
  sessionStorage.removeItem("scroll");
});

setTimeout(keepFresh, REFRESH_MS);
