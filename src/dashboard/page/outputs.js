// Outputs, each with its ladder of holders.

import { send } from "./api.js";
import { ask, choice, control, explained, toast, valueField } from "./dialogs.js";
import { h, list, prose, reading, section, span } from "./dom.js";

/** @import {Output, Rung, View} from "./types.js" */

/** In seconds. The first is the default of `hill set`. */
const LENGTHS = [3600, 60, 600, 8 * 3600, 24 * 3600];
/** Past this many rungs, the idle ones are only counted. */
const LONGEST_LADDER = 8;

/** @param {View} view */
export function outputs(view) {
  const cards = list("outputs", view.outputs, (it) => it.name, card);
  return view.outputs.length > 0 && section("outputs", "Outputs", cards);
}

/** @param {Output} output */
function card(output) {
  const { name, ladder, limit } = output;
  const isHeld = ladder.some((it) => it.state === "wins");
  const rungs = ladder.filter((it, at) => it.state !== "idle" || at < LONGEST_LADDER);
  const release = async () => toast(await send("set", { name }));
  return h(
    `li.card.output${isHeld ? ".held" : ""}${isHeld && output.value ? ".on" : ""}${limit ? ".limited" : ""}`,
    { key: name, "data-name": name },
    h(
      "div.line",
      {},
      explained(name),
      h(
        "span.controls",
        {},
        ladder.some((it) => it.kind === "override") && control("Release", name, release),
        control("Override", name, () => override(output)),
      ),
    ),
    h("div.line", {}, reading(output.shown), !isHeld && !limit && h("span.note", {}, "safe, not held")),
    output.valid && h("p.note", {}, `Valid ${output.valid}`),
    limit && h("p.flag.limit", {}, h("b", {}, "Limit: "), prose(limit)),
    !output.healthy && h("p.flag.bad", {}, "Sending it is failing"),
    h("ol.ladder", { "aria-label": `Holders of ${name}, strongest first` }, rungs.map(rung)),
    rungs.length < ladder.length && h("p.note", {}, `and ${ladder.length - rungs.length} idle`),
  );
}

/** @param {Rung} rung */
function rung({ name, kind, priority, shown, state }) {
  return h(
    `li.${state}.${kind}`,
    { key: name },
    h("span.rank", { title: `${kind} priority` }, priority === null ? "hand" : String(priority)),
    kind === "override" ? h("span.name", {}, name) : explained(name),
    h("span.asks", {}, shown),
    h("span.state", {}, state),
  );
}

/** @param {Output} output */
function override({ name, form, valid }) {
  const fields = [
    h("p.note", {}, "Reflexes, safety instincts and the output's own limits still come first."),
    h("p.note", {}, valid ? `It takes values in ${valid}.` : ""),
    valueField(form),
    choice("seconds", "For", LENGTHS.map((it) => [String(it), span(it)])),
  ];
  ask(`Override ${name}`, fields, "Override", (field) =>
    send("set", { name, value: field("value"), duration: Number(field("seconds")) * 1000 }),
  );
}
