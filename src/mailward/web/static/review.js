// Live state, ticking and the keyboard. Every decision is a plain form, and works without this.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const button = (action) => one(`button[value="${action}"]`);
const ticks = all('input[type="checkbox"][name="include"]');
let deciding = false;

for (const node of all(".formatted [data-style]")) {
  node.style.cssText = node.dataset.style;
  // The padding or border of an inline box would be drawn over the lines around it.
  if (/padding|border/.test(node.dataset.style) && getComputedStyle(node).display === "inline") {
    node.style.display = "inline-block";
  }
}
for (const body of all(".formatted")) body.classList.add("styled");

// Each pulse also tells the server that the item is open, which keeps it from expiring.
async function pulse(source) {
  const progress = one("progress");
  try {
    const form = source instanceof HTMLFormElement && new URLSearchParams(new FormData(source));
    const answer = await fetch(source.dataset.pulse, form ? { method: "POST", body: form } : {});
    const state = await answer.json();
    if (state.version !== source.dataset.version && !deciding) {
      location.replace(source.dataset.pulse.replace(form ? /\/pulse$/ : /pulse$/, ""));
      return;
    }
    if (progress) showProgress(progress, state);
    if (form) {
      one("#others").hidden = !state.others;
      one("#others span").textContent = state.others;
    }
    one("#gone").hidden = true;
  } catch {
    one("#gone").hidden = false;
  }
  setTimeout(pulse, progress ? 300 : 2000, source);
}

function showProgress(progress, state) {
  progress.value = state.done;
  all(".outcome .state").forEach((badge, position) => {
    badge.textContent = badge.dataset.state = state.states[position];
  });
}

async function loadOriginal(aside) {
  const source = aside.dataset.source;
  delete aside.dataset.source;
  const html = await (await fetch(source)).text();
  const original = one(".original", new DOMParser().parseFromString(html, "text/html"));
  if (original) aside.replaceWith(original);
}

function countTicks() {
  const ticked = ticks.filter((tick) => tick.checked).length;
  one("#all").checked = ticked === ticks.length;
  one("#all").indeterminate = ticked > 0 && ticked < ticks.length;
  if (button("approve")) {
    one(".count").textContent = ` ${ticked} of ${ticks.length}`;
    button("approve").disabled = !ticked;
  }
}

function watchTicks() {
  one(".all").hidden = false;
  one("#all").addEventListener("change", (event) => {
    for (const tick of ticks) tick.checked = event.target.checked;
  });
  one("#decision").addEventListener("change", countTicks);
  countTicks();
}

function onKey(event) {
  const note = one('[name="note"]');
  const row = event.target.closest(".letter");
  const at = ticks.indexOf(row && one("input", row));
  const command = event.ctrlKey || event.metaKey;
  const moves = {
    j: () => ticks[Math.min(at + 1, ticks.length - 1)]?.focus(),
    k: () => ticks[Math.max(at - 1, 0)]?.focus(),
    x: () => ticks[at]?.click(),
    o: () => row && one("summary", row).click(),
    r: () => note?.focus(),
  };
  let act;
  if (event.target === note) act = event.key === "Enter" && (() => button("reject").click());
  else if (command) act = event.key === "Enter" && (() => one("button.primary")?.click());
  else if (!event.altKey) act = moves[event.key];
  if (act && !event.isComposing) {
    event.preventDefault();
    act();
  }
}

// This tab can come forward while the owner is typing elsewhere, so keys count only after a lull.
function watchKeys() {
  const LULL = 1000;
  let armedAt = performance.now() + LULL;
  const disarm = () => { armedAt = performance.now() + LULL; };
  addEventListener("focus", disarm);
  addEventListener("pointerdown", () => { armedAt = 0; });
  addEventListener("keydown", (event) => {
    if (performance.now() >= armedAt || event.target.name === "note") onKey(event);
    else disarm();
  });
  one(".keys").hidden = false;
}

if (one("[data-pulse]")) pulse(one("[data-pulse]"));
if (one("#decision")) {
  one("#decision").addEventListener("submit", (event) => {
    if (deciding || !event.submitter?.name) event.preventDefault();
    else deciding = true;
  });
  addEventListener("pageshow", () => { deciding = false; });
  watchKeys();
}
if (ticks.length) watchTicks();
for (const aside of all("[data-source]")) {
  const details = aside.closest("details");
  const load = () => aside.dataset.source && (!details || details.open) && loadOriginal(aside);
  details?.addEventListener("toggle", load);
  load();
}
