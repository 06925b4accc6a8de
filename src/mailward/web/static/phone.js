// Passkeys on the phone's pages: pairing, unlocking, and an assertion for each form.
// Base64url is done by hand, since Safari before 18.4 has no JSON forms of these calls.
"use strict";

(() => {
  const toBytes = (text) =>
    Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
  const toText = (buffer) =>
    btoa(String.fromCharCode(...new Uint8Array(buffer)))
      .replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

  class Refusal extends Error {}

  async function call(path, fields = {}) {
    const answer = await fetch(path, { method: "POST", body: new URLSearchParams(fields) });
    const result = await answer.json();
    if (!answer.ok) throw Object.assign(new Refusal(result.problem), { locked: result.locked });
    return result;
  }

  function written(credential, parts) {
    const response = Object.fromEntries(parts.map((part) => [part, toText(credential.response[part])]));
    return JSON.stringify({ id: credential.id, rawId: credential.id, type: credential.type, response });
  }

  async function sign(options) {
    const publicKey = {
      ...options,
      challenge: toBytes(options.challenge),
      allowCredentials: options.allowCredentials.map((each) => ({ ...each, id: toBytes(each.id) })),
    };
    const credential = await navigator.credentials.get({ publicKey });
    return written(credential, ["clientDataJSON", "authenticatorData", "signature"]);
  }

  async function unlock() {
    await call("/unlock", { assertion: await sign(await call("/unlock/options")) });
  }

  async function pair() {
    const secret = location.hash.slice(1);
    const options = await call("/pair/options", { secret });
    const publicKey = {
      ...options,
      challenge: toBytes(options.challenge),
      user: { ...options.user, id: toBytes(options.user.id) },
    };
    const made = await navigator.credentials.create({ publicKey });
    const credential = written(made, ["clientDataJSON", "attestationObject"]);
    const { code } = await call("/pair", { secret, credential });
    document.querySelector("#code").textContent = `${code.slice(0, 3)} ${code.slice(3)}`;
    document.querySelector("#before").hidden = true;
    document.querySelector("#after").hidden = false;
  }

  async function signAndSubmit(form, submitter) {
    // As the browser will send them: with the button that was pressed, and CRLF for a line break.
    const fields = [...new FormData(form), [submitter.name, submitter.value]]
      .map(([name, value]) => [name, value.replace(/\r\n?|\n/g, "\r\n")]);
    const challenge = () => call("/challenge" + new URL(form.getAttribute("action")).pathname, fields);
    const options = await challenge().catch(async (error) => {
      if (!error.locked) throw error;
      await unlock();
      return challenge();
    });
    const value = await sign(options);
    const field = Object.assign(document.createElement("input"), { type: "hidden", name: "assertion", value });
    form.append(field);
    form.requestSubmit(submitter);
    field.remove();
  }

  function explain(error) {
    if (error instanceof Refusal) return error.message;
    if (!window.PublicKeyCredential) return "This browser has no passkeys. Open the page in Safari or Chrome.";
    if (error instanceof DOMException && error.name !== "SyntaxError") return "No passkey was given, so nothing was done.";
    return "Your computer cannot be reached. Nothing was done.";
  }

  // One at a time. A failure is shown just above the button, where the thumb and the eye are.
  let busy = false;
  async function attempt(button, work) {
    if (busy) return;
    busy = true;
    button.ariaBusy = "true";
    document.querySelector("#passkey-problem")?.remove();
    try {
      await work();
    } catch (error) {
      const note = Object.assign(document.createElement("p"), { id: "passkey-problem", className: "note bad", role: "alert" });
      note.textContent = explain(error);
      const bar = button.closest(".actions, form");
      if (bar) bar.prepend(note);
      else button.before(note);
    }
    busy = false;
    button.ariaBusy = null;
  }

  document.addEventListener("submit", (event) => {
    const { target: form, submitter } = event;
    if (!submitter?.name || form.elements.assertion) return;
    event.preventDefault();
    attempt(submitter, () => signAndSubmit(form, submitter));
  });

  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-pair]")) attempt(target, pair);
    if (target.matches("[data-unlock]")) {
      attempt(target, async () => {
        await unlock();
        if (document.querySelector("#editor")) return; // a reload would lose what was typed
        location.replace(target.dataset.unlock || location.pathname.replace(/\/decide\/.*/, "") + location.search);
      });
    }
  });
})();
