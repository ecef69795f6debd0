// Sends the changes that are made on the page of tracks.
"use strict";

async function changeTrack(form, action) {
  const { name, query } = form.elements;
  const change = {
    name: form.dataset.name ?? name.value,
    query: action === "remove" ? null : query.value,
    was: name ? null : query.defaultValue,
  };
  const last = document.querySelectorAll(".track[data-name]").length === 1;
  const then = last ? " Every post will then be scored." : "";
  if (action === "remove" && !confirm(`Stop tracking “${change.name}”?${then}`)) return;
  const showFault = (text) => (form.querySelector(".error").textContent = text);
  if (!(await send("/tracks", change, showFault))) return;
  if (name || action === "remove") return location.reload();
  query.defaultValue = query.value.trim().replace(/\s+/g, " ");
  showFault("");
  notify(`Saved “${change.name}”.`);
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches(".track")) return;
  event.preventDefault();
  changeTrack(event.target, event.submitter.value);
});
