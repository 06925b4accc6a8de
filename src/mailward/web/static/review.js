// Live state, ticking and the keyboard. Every decision is a plain form, and works without this.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const button = (action) => one(`button[value="${action}"]`);
const decision = one("#decision");
const note = one('[name="note"]');
const ticks = all('input[type="checkbox"][name="include"]');
let deciding = false;
let enterRejects = false;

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
    if (state.version !== source.dataset.version && !deciding && !one("#editor")) {
      location.replace(source.dataset.pulse.replace(form ? /\/pulse$/ : /pulse$/, ""));
      return;
    }
    if (progress) showProgress(progress, state);
    if (form) {
      one("#others").hidden = !state.others;
      one("#others span").textContent = state.others;
    }
    showGone(false);
  } catch {
    showGone(true);
  }
  setTimeout(pulse, progress ? 300 : 2000, source);
}

function showGone(gone) {
  if (one("#gone").hidden !== gone) return;
  one("#gone").hidden = !gone;
  // A button with a title is disabled for a reason of its own.
  for (const each of all("button[name]:not([title])")) each.disabled = gone;
  if (ticks.length) countTicks();
}

function showProgress(progress, state) {
  progress.value = state.done;
  all(".outcome .state").forEach((badge, position) => {
    badge.textContent = badge.dataset.state = state.states[position];
  });
}

async function loadMail(holder) {
  const link = holder.firstElementChild;
  link.textContent = "Loading…";
  const html = await fetch(holder.dataset.source).then((answer) => answer.text(), () => "");
  const mail = one(".received", new DOMParser().parseFromString(html, "text/html"));
  if (mail) holder.replaceWith(mail);
  else link.textContent = "It could not be fetched. Try again";
}

function countTicks() {
  const ticked = ticks.filter((tick) => tick.checked).length;
  one("#all").checked = ticked === ticks.length;
  one("#all").indeterminate = ticked > 0 && ticked < ticks.length;
  if (button("approve")) {
    one(".count")?.replaceChildren(` ${ticked} of ${ticks.length}`);
    button("approve").disabled = !ticked || !one("#gone").hidden;
  }
}

// The owner's choices and note last through a reload, Back, and the editing of a message.
function keepChoices() {
  const key = `choices ${decision.dataset.job}`;
  const stored = () => JSON.parse(sessionStorage.getItem(key)) ?? {};
  const boxes = all('input[type="checkbox"][name]', decision);
  const nameOf = (box) => `${box.name} ${box.value}`;
  const store = (changes) => sessionStorage.setItem(key, JSON.stringify({ ...stored(), ...changes }));
  const restore = () => {
    const choices = stored();
    for (const box of boxes) box.checked = choices[nameOf(box)] ?? box.checked;
    if (note) note.value = choices.note ?? note.value;
    if (ticks.length) countTicks();
  };
  note?.addEventListener("input", () => store({ note: note.value }));
  decision.addEventListener("change", ({ target }) => {
    const changed = target.id === "all" ? ticks : boxes.filter((box) => box === target);
    for (const box of changed) box.checked = target.checked;
    store(Object.fromEntries(changed.map((box) => [nameOf(box), box.checked])));
    if (ticks.length) countTicks();
  });
  addEventListener("pageshow", restore);
  restore();
}

// The ticks of an undo last from one page of its mail to the next, and all of them are submitted.
function keepUndoTicks(form) {
  const key = `undo ${form.dataset.undo}`;
  const chosen = new Set(JSON.parse(sessionStorage.getItem(key)));
  const boxes = all('[name="message"]', form);
  const count = () => { one(".count").textContent = chosen.size ? ` (${chosen.size})` : ""; };
  for (const box of boxes) box.checked = chosen.has(box.value);
  form.addEventListener("change", ({ target }) => {
    chosen[target.checked ? "add" : "delete"](target.value);
    sessionStorage.setItem(key, JSON.stringify([...chosen]));
    count();
  });
  form.addEventListener("formdata", ({ formData }) => {
    formData.delete("message");
    for (const id of chosen) formData.append("message", id);
  });
  count();
}

function onKey(event) {
  const row = event.target.closest(".letter");
  const at = ticks.indexOf(row && one("input", row));
  const moves = {
    j: () => ticks[Math.min(at + 1, ticks.length - 1)]?.focus(),
    k: () => ticks[Math.max(at - 1, 0)]?.focus(),
    x: () => ticks[at]?.click(),
    o: () => row && all(".fold", row).forEach((fold) => { fold.open = !fold.open; }),
    e: () => (row || !ticks.length) && one("a.edit", row ?? document)?.click(),
    n: () => note?.focus(),
    r: () => { note?.focus(); enterRejects = true; },
  };
  let act;
  if (event.ctrlKey || event.metaKey) act = event.key === "Enter" && (() => one("button.primary")?.click());
  else if (event.target === note) act = event.key === "Enter" && enterRejects && (() => button("reject")?.click());
  else if (!event.altKey && !event.target.closest("#editor, .move")) act = moves[event.key];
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
    if (performance.now() >= armedAt || event.target.matches('[name="note"], #editor *')) onKey(event);
    else disarm();
  });
  note?.addEventListener("blur", () => { enterRejects = false; });
  for (const legend of all(".keys")) legend.hidden = false;
}

if (one("[data-pulse]")) pulse(one("[data-pulse]"));
addEventListener("submit", (event) => {
  if (deciding || !event.submitter?.name) event.preventDefault();
  else deciding = !event.defaultPrevented;
});
addEventListener("pageshow", () => { deciding = false; });
if (ticks.length) one(".all").hidden = false;
if (decision) keepChoices();
if (decision) watchKeys();
if (one("[data-undo]")) keepUndoTicks(one("[data-undo]"));
one('[name="when"]')?.addEventListener("input", ({ target }) => {
  one(".verb")?.replaceChildren(target.value || one('[name="was_when"]').value ? "Schedule" : "Send");
});
for (const holder of all("[data-source]")) {
  const fold = holder.closest("details");
  let asked = false;
  const load = () => {
    if (fold.open && !asked) loadMail(holder);
    asked ||= fold.open;
  };
  fold.addEventListener("toggle", load);
  load();
}
if (matchMedia("(min-width: 48.01rem)").matches) {
  for (const fold of all("aside > .fold")) fold.open = true;
}
