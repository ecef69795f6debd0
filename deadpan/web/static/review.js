// The review page's buttons. `send`, `notify` and `refresh` are page.js's.
"use strict";

const DONE = { accept: "Accepted", reject: "Rejected", mute: "Muted" };

// All that the card shows is sent, since a cycle may have changed the candidate behind it.
function shownOn(card) {
  const { spelling, new_topic, meaning, tone } = card.elements;
  return {
    spelling: spelling.value,
    new_topic: new_topic.value,
    meaning: meaning.value,
    tone: tone.valueAsNumber,
    forms: card.querySelector(".forms:not([hidden])") ? JSON.parse(card.dataset.forms) : [],
  };
}

function warn(card, text, canInsist = false) {
  const warning = card.querySelector(".warning");
  warning.textContent = text;
  warning.hidden = !text;
  card.querySelector("[value=force]").hidden = !canInsist;
}

// A card stays in place, or the next phrase's buttons would slide under a second click.
function showOutcome(card, outcome, revision = "") {
  const [choices, result] = card.querySelectorAll(".actions");
  card.dataset.revision = revision;
  card.classList.toggle("decided", Boolean(outcome));
  card.querySelector("fieldset").disabled = choices.hidden = Boolean(outcome);
  result.hidden = !outcome;
  result.querySelector("output").textContent = outcome;
  // What is decided has left the queue, so the next page starts that much sooner.
  const next = document.querySelector("#queue [rel=next]");
  if (!next) return;
  const query = new URLSearchParams(next.search);
  query.set("start", next.dataset.start - document.querySelectorAll(".decided").length);
  next.search = query;
}

async function decide(card, button) {
  const force = button.value === "force";
  const action = force ? "accept" : button.value;
  const { phrase, topic } = card.dataset;
  const decision = { action, phrase, topic, force, on_card: true };
  if (action === "accept") Object.assign(decision, shownOn(card));
  warn(card, "");
  const answer = await send("/review", decision, (text, status) => warn(card, text, status === 409));
  if (!answer) return;
  showOutcome(card, DONE[action], (await answer.json()).revision);
  card.querySelector("[value=undo]").focus({ preventScroll: true });
}

async function undo(revision) {
  if (!(await send("/review", { action: "undo", revision: Number(revision) }))) return;
  notify("Undone.");
  const card = document.querySelector(`.candidate[data-revision="${revision}"]`);
  if (card) showOutcome(card, "");
  else await showReturned();
}

// A candidate that was decided before this page was loaded has no card to go back to.
async function showReturned() {
  const queue = document.querySelector("#queue:not([data-live])");
  const fresh = queue && (await load(location.href));
  if (!fresh) return;
  const name = ({ dataset }) => `${dataset.topic}\n${dataset.phrase}`;
  const shown = new Map([...queue.querySelectorAll(".candidate")].map((card) => [name(card), card]));
  for (const card of fresh.querySelectorAll(".candidate")) {
    if (shown.has(name(card))) showOutcome(shown.get(name(card)), "");
    else queue.querySelector("header").after(card);
  }
}

// page.js calls this. A deleted post's text leaves its card, which keeps its height and its edits.
async function renewExamples() {
  const shown = [...document.querySelectorAll(".examples")];
  const fresh = shown.length && (await load(`/review/examples?cards=${shown.map(({ id }) => id)}`));
  for (const examples of fresh ? shown : []) {
    const now = fresh.getElementById(examples.id);
    if (now?.textContent === examples.textContent) continue;
    examples.style.minHeight = `${examples.getBoundingClientRect().height}px`;
    examples.replaceChildren(...(now?.childNodes ?? []));
  }
}

async function restore({ phrase, topic }) {
  if (await send("/review", { action: "unmute", phrase, topic })) notify(`Restored “${phrase}”.`);
}

// One at a time, so that a double click is one decision.
async function act(element, work) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  await work().finally(() => (element.ariaBusy = null));
  await refresh();
}

document.addEventListener("submit", (event) => {
  const { target: card, submitter: button } = event;
  if (!card.matches(".candidate")) return;
  event.preventDefault();
  act(card, () => (button.value === "undo" ? undo(card.dataset.revision) : decide(card, button)));
});

document.addEventListener("click", ({ target, detail }) => {
  if (detail > 1) return;
  if (target.matches("[data-undo]")) act(target, () => undo(target.dataset.undo));
  else if (target.matches("[data-restore]")) act(target, () => restore(target.dataset));
});

document.addEventListener("input", ({ target }) => {
  const card = target.closest(".candidate");
  if (!card) return;
  warn(card, "");
  const { spelling, tone } = card.elements;
  card.querySelector(".forms")?.toggleAttribute("hidden", spelling.value !== spelling.defaultValue);
  if (target !== tone || !tone.checkValidity()) return;
  const kind = tone.value < 2.5 ? "dysphemism" : tone.value > 3.5 ? "euphemism" : "neutral";
  Object.assign(card.querySelector(".kind"), { textContent: kind, className: `kind key ${kind}` });
});
