// Asks for the view while the page is visible, and draws it.

import * as api from "./api.js";
import { approvals, boards, plans } from "./colony.js";
import { access, ask, control, toast, unlock, unlocked } from "./dialogs.js";
import { h, patch, plural, prose } from "./dom.js";
import { outputs } from "./outputs.js";
import { panels } from "./panels.js";
import { joinHistory, senses } from "./senses.js";

/** @import {Reply, View} from "./types.js" */
/** @import {Child} from "./dom.js" */

const PERIOD = 500;
const SPEEDS = [0, 1, 10, 60, 600, 3600];

/** @type {View | undefined} */
let view;
/** @type {"fine" | "lost" | "locked"} */
let contact = "fine";
/** How a stop that was asked for here went. @type {Reply | undefined} */
let verdict;

/** @param {string} id @param {Child[]} children */
function fill(id, ...children) {
  const element = document.getElementById(id);
  if (element) patch(element, children);
}

function draw() {
  access.unlocked = contact !== "locked" && !!view?.unlocked;
  access.changeable = contact === "fine" && !!view?.changeable;
  document.title = view ? `${view.title} · hill` : "hill";
  document.body.classList.toggle("old", contact !== "fine");
  fill("top", h("img", { src: "icon.svg", alt: "" }), h("h1", {}, view?.title ?? "hill"), ...(view ? toolbar(view) : []));
  fill("notice", notice());
  if (!view) return;
  const main = [approvals, plans, senses, outputs, boards].map((part) => view && part(view));
  fill("panels", h("div.wide", {}, main), h("aside", {}, panels(view)));
}

/** @param {View} view @returns {[string, string]} Its look, and its words. */
function mode(view) {
  if (contact !== "fine") return ["bad", verdict?.ok ? "stopped" : "not connected"];
  if (view.stopping) return ["bad", view.live ? "stopping" : "stopped"];
  if (!view.live && view.speed === null) return ["warn", "ended"];
  if (view.paused) return ["warn", "paused"];
  if (view.live) return view.dry_run ? ["warn", "dry run"] : ["good", "live"];
  return ["calm", view.changeable ? "simulation" : "recording"];
}

/** @param {View} view */
function toolbar(view) {
  const [look, words] = mode(view);
  const [text, command] = view.paused ? ["Resume", "resume"] : ["Pause", "pause"];
  const canAct = view.changeable || view.speed !== null;
  return [
    h(`span.pill.${look}`, { id: "mode" }, words),
    h("time", {}, view.clock.replace(/\.\d+$/, "")),
    h(
      "div.tools",
      {},
      canAct && !view.unlocked && h("button.quiet", { key: "unlock", onclick: () => unlock() }, "Unlock"),
      view.speed !== null && speeds(view.speed),
      control(text, "rules", async () => toast(await api.send(command)), "plain"),
      control("Emergency stop", "", stop, "danger"),
    ),
  ];
}

/** @param {number} speed */
function speeds(speed) {
  const all = [...new Set([...SPEEDS, speed])].sort((a, b) => a - b);
  const options = all.map((it) => h("option", { key: it, value: it, selected: it === speed }, it ? `${it}×` : "hold"));
  /** @param {Event} event */
  const onchange = ({ target }) => {
    if (!(target instanceof HTMLSelectElement)) return;
    const wanted = Number(target.value);
    if (!access.unlocked) target.value = String(speed);
    unlocked(async () => toast(await api.setSpeed(wanted)));
  };
  return h("select", { "aria-label": "Speed", onchange }, options);
}

function stop() {
  const warning = h("p", {}, "Every output goes to its safe value and the program ends. It cannot be started from here.");
  ask("Emergency stop", [warning], "Stop now", async () => (verdict = await api.send("stop", { now: true })), "danger");
}

function notice() {
  if (contact === "locked") {
    const button = h("button.primary", { onclick: () => unlock() }, "Enter the token");
    return h("p.banner.line", {}, "This dashboard needs its token.", button);
  }
  if (contact === "lost") {
    const text = verdict?.text ?? `hill does not answer.${view ? " What you see is out of date." : ""}`;
    return h(`p.banner.${verdict?.ok ? "good" : "bad"}`, {}, prose(text));
  }
  if (!view?.problems.length) return null;
  const [first, ...rest] = view.problems;
  const summary = h("summary", {}, prose(first), rest.length > 0 && `, and ${plural(rest.length, "other problem")}`);
  const others = h("ul", {}, rest.slice(0, 50).map((text) => h("li", {}, prose(text))));
  const look = view.problem ? "bad" : "warn";
  return rest.length ? h(`details.banner.${look}`, {}, summary, others) : h(`p.banner.${look}`, {}, prose(first));
}

async function refresh() {
  try {
    const next = await api.getView(contact === "fine" ? (view?.now ?? 0) : 0);
    joinHistory(next, view);
    if (contact !== "fine") verdict = undefined;
    [view, contact] = [next, "fine"];
  } catch (error) {
    contact = error instanceof api.Locked ? "locked" : "lost";
  }
  draw();
}

/** Ends the pause between two views. */
let wake = () => {};
api.changes.addEventListener("change", () => wake());
document.addEventListener("visibilitychange", () => wake());
document.addEventListener("redraw", draw);
addEventListener("hashchange", api.takeToken);

api.takeToken();
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => {
    wake = () => resolve(null);
    if (!document.hidden) setTimeout(wake, PERIOD);
  });
}
