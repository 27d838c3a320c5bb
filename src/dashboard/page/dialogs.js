// Everything that asks before it acts, and the answers.

import * as api from "./api.js";
import { h, patch, prose } from "./dom.js";

/** @import {Form, Reply} from "./types.js" */
/** @import {Child} from "./dom.js" */

/** Whether this browser has the token, and whether there is anything to change. */
export const access = { unlocked: false, changeable: false };

let toastTimer = 0;

/** @param {Reply} reply */
export function toast(reply) {
  const place = document.querySelector("#toast");
  if (!place) return;
  patch(place, [h(`p.${reply.ok ? "good" : "bad"}`, {}, prose(reply.text))]);
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => patch(place, []), 4000 + reply.text.length * 40);
}

/** @param {string} title @param {Child[]} children */
function open(title, ...children) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), children);
  if (!(dialog instanceof HTMLDialogElement)) throw new TypeError("this browser has no dialogs");
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} text @param {() => void} onclick */
const dismiss = (text, onclick) => h("button", { type: "button", onclick }, text);

/**
 * A form that stays open, with the reason, if what it asks for is refused.
 * @param {string} title @param {Child[]} fields @param {string} verb
 * @param {(field: (name: string) => string) => Promise<Reply>} act
 */
export function ask(title, fields, verb, act, look = "primary") {
  const problem = h("p.problem", { role: "alert" });
  const submit = h(`button.${look}`, { autofocus: !fields.some(isField) }, verb);
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (!(event.target instanceof HTMLFormElement)) return;
    const data = new FormData(event.target);
    submit.toggleAttribute("disabled", true);
    const reply = await act((name) => String(data.get(name) ?? ""));
    submit.toggleAttribute("disabled", false);
    if (!reply.ok && dialog.open) return patch(problem, prose(reply.text));
    dialog.close();
    toast(reply);
  };
  const buttons = h("div.buttons", {}, dismiss("Cancel", () => dialog.close()), submit);
  const dialog = open(title, h("form", { onsubmit }, fields, problem, buttons));
}

/** @param {Child} child */
const isField = (child) => child instanceof HTMLLabelElement;

/** @param {string} name @param {string} label @param {[string, string][]} options */
export function choice(name, label, options) {
  const choices = options.map(([value, text]) => h("option", { value }, text));
  return h("label", {}, label, h("select", { name }, choices));
}

/** The field `value`, if the form has a type. @param {Form} form */
export function valueField({ type, choices }, label = `Value (${type})`) {
  if (choices.length) return choice("value", "Value", choices.map((it) => [it, it]));
  const attributes = { name: "value", required: true, autocomplete: "off", autocapitalize: "none" };
  return type && h("label", {}, label, h("input", attributes));
}

/** @param {() => unknown} [then] */
export function unlock(then) {
  const note = h("p.note", {}, "hill printed it when it started, at the end of the dashboard's address.");
  const input = h("input", { name: "token", type: "password", required: true });
  ask("Enter the token", [note, h("label", {}, "Token", input)], "Unlock", async (field) => {
    api.setToken(field("token"));
    access.unlocked = await api.getView(0).then((view) => view.unlocked, () => false);
    if (!access.unlocked) return { ok: false, text: "That is not the token." };
    if (then) setTimeout(then);
    api.changes.dispatchEvent(new Event("change"));
    return { ok: true, text: "Unlocked." };
  });
}

/** Does it once there is a token. @param {() => unknown} act */
export const unlocked = (act) => (access.unlocked ? act() : unlock(act));

/**
 * A button that changes something, unless nothing can be changed.
 * @param {string} text @param {string} subject @param {() => unknown} act
 */
export function control(text, subject, act, look = "quiet") {
  const label = `${text} ${subject}`.trim();
  const attributes = { key: text, "aria-label": label, onclick: () => unlocked(act) };
  return access.changeable && h(`button.${look}`, attributes, text);
}

/** Sets a state, or a sense that has no source. @param {string} name @param {Form} form */
export function setter(name, form) {
  const act = () =>
    ask(`Set ${name}`, [valueField(form)], "Set", (field) => api.send("set", { name, value: field("value") }));
  return control("Set", name, act);
}

/** A name that explains itself when it is clicked. @param {string} name */
export function explained(name, text = name) {
  const onclick = () => explain(name);
  return h("button.name", { key: name, title: `Why ${name}?`, "aria-label": `Why ${name}?`, onclick }, text);
}

/** @param {string} name */
async function explain(name) {
  const text = h("div.why", { tabindex: 0 });
  const buttons = h("div.buttons", {}, dismiss("Close", () => dialog.close()));
  const dialog = open(`Why ${name}?`, text, buttons);
  while (dialog.open) {
    if (!document.hidden) patch(text, prose((await api.why(name)).text));
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
