// Pheromone boards, plans, and the tasks that wait for a person.

import { send } from "./api.js";
import { ask, control, explained, toast, valueField } from "./dialogs.js";
import { bar, h, list, plural, section, span, tidy } from "./dom.js";

/** @import {Approval, Board, Plan, Task, View} from "./types.js" */

const NODE = { width: 156, height: 62, across: 190, down: 74 };
const HIGHEST_PRESSURE = 2;

/** @param {View} view */
export function approvals(view) {
  const more = view.task_count - view.tasks.length;
  const cards = h("ul.stack", {}, view.tasks.map(approval));
  const rest = more > 0 && h("p.note", {}, `and ${more} more`);
  return view.tasks.length > 0 && section("approvals", "Waiting for you", cards, rest);
}

/** @param {Approval} task */
function approval({ id, name, doc, worker, form, inputs, claimed }) {
  /** @param {string | null} value */
  const finish = (value) => send("task_done", { id, value });
  /** @param {string | null} value */
  const atOnce = (value) => async () => toast(await finish(value));
  const answer = () => ask(`Answer ${name}`, [valueField(form)], "Answer", (field) => finish(field("value")));
  const reason = () => [valueField({ type: "string", choices: [] }, "Why")];
  const fail = () => ask(`Fail ${name}`, reason(), "Fail", (field) => send("task_failed", { id, why: field("value") }));
  const answers =
    form.type === "bool"
      ? [control("Reject", name, atOnce("false"), "plain"), control("Approve", name, atOnce("true"), "primary")]
      : [control(form.type ? "Answer" : "Done", name, form.type ? answer : atOnce(null), "primary")];
  return h(
    "li.card.approval",
    { key: id },
    h("div.line", {}, h("b", {}, name), h("span.note", {}, `task ${id}, by ${worker}${claimed ? ", claimed" : ""}`)),
    doc && h("p", {}, doc),
    h("dl", {}, inputs.flatMap(([key, text]) => [h("dt", {}, key), h("dd", {}, text)])),
    h("div.buttons", {}, control("Fail", name, fail), answers),
  );
}

/** @param {View} view */
export function boards(view) {
  const cards = list("pheromones", view.boards, (it) => it.name, board);
  return view.boards.length > 0 && section("boards", "Pheromones", cards);
}

/** The highest strength seen on each board, so that a bar shrinks and pales as it fades. */
const peaks = new Map(/** @type {[string, number][]} */ ([]));

/** @param {Board} board */
function board({ name, traces, strength, places }) {
  const seen = traces ? (peaks.get(name) ?? 1) : 1;
  const peak = Math.max(seen, ...places.map((it) => Math.abs(it.strength)));
  peaks.set(name, peak);
  const rows = places.map(({ place, strength }) =>
    h(
      "li",
      { key: place },
      h("div.line", {}, h("span.clipped", {}, place || "no place"), h("span.note", {}, tidy(strength))),
      bar(strength / peak, 0.25 + (0.75 * Math.abs(strength)) / peak),
    ),
  );
  return h(
    "li.card.board",
    { key: name, "data-name": name },
    h("div.line", {}, explained(name), h("span.note", {}, plural(traces, "trace"))),
    h("span.value", {}, tidy(strength)),
    h("ul.places", {}, rows),
  );
}

/** @param {View} view */
export function plans(view) {
  const cards = list("plans", view.plans, (it) => it.call, plan, "ul.stack");
  return view.plans.length > 0 && section("plans", "Plans", cards);
}

/** Each task stands to the right of all that it waits for. @param {Task[]} tasks */
function layOut(tasks) {
  const byName = new Map(tasks.map((task) => [task.name, task]));
  /** @type {Map<string, {column: number, row: number}>} */
  const places = new Map();
  /** @type {number[]} */
  const heights = [];
  /** @param {string} name @returns {{column: number, row: number}} */
  const place = (name) => {
    let found = places.get(name);
    if (!found) {
      const column = Math.max(-1, ...(byName.get(name)?.after ?? []).map((it) => place(it).column)) + 1;
      heights[column] = (heights[column] ?? 0) + 1;
      places.set(name, (found = { column, row: heights[column] - 1 }));
    }
    return found;
  };
  tasks.forEach((task) => place(task.name));
  return {
    at: (/** @type {string} */ name) => [place(name).column * NODE.across + 1, place(name).row * NODE.down + 1],
    width: (heights.length - 1) * NODE.across + NODE.width + 2,
    height: (Math.max(1, ...heights) - 1) * NODE.down + NODE.height + 2,
  };
}

/** @param {Plan} plan */
function plan({ id, call, age, tasks }) {
  const { at, width, height } = layOut(tasks);
  const edges = tasks.flatMap((task) =>
    task.after.map((need) => {
      const [[fromX, fromY], [toX, toY], half] = [at(need), at(task.name), NODE.height / 2];
      const [start, bend] = [`${fromX + NODE.width} ${fromY + half}`, toX - 18];
      const curve = `H${toX - NODE.across + NODE.width}C${bend} ${fromY + half} ${bend} ${toY + half} ${toX} ${toY + half}`;
      return h("path.edge", { d: `M${start}${curve}` });
    }),
  );
  const graph = h("svg", { width, height, role: "list" }, edges, tasks.map((task) => node(task, at(task.name))));
  return h(
    "li.card.plan",
    { key: id },
    h("div.line", {}, explained(call.split("(")[0], call), h("span.note", {}, span(age))),
    h("div.graph", { tabindex: 0, role: "group", "aria-label": `Tasks of ${call}` }, graph),
    tasks.map(({ name, why }) => why && h("p.flag.bad", {}, `${name}: ${why}`)),
  );
}

/** @param {Task} task @param {number[]} place */
function node({ name, worker, after, state, ready, running, done, failed, pressure }, [x, y]) {
  const items = ready + running + done + failed;
  const progress = items > 1 ? `${state}, ${done} of ${items} done` : state;
  const force = pressure === null ? "" : `pressure ${pressure.toFixed(2)}`;
  const words = [name, progress, `by ${worker}`, force, after.length && `after ${after.join(", ")}`];
  /** @param {string} text @param {number} most */
  const short = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
  const gauge = Math.min((pressure ?? 0) / HIGHEST_PRESSURE, 1) * (NODE.width - 20);
  return h(
    `g.task.${state}`,
    { transform: `translate(${x} ${y})`, role: "listitem", "data-name": name },
    h("title", {}, words.filter(Boolean).join("; ")),
    h("rect.box", { width: NODE.width, height: NODE.height, rx: 8 }),
    h("text.title", { x: 10, y: 19 }, short(name, 17)),
    h("text", { x: 10, y: 35 }, short(progress, 24)),
    h("text", { x: 10, y: 50 }, short(force || `by ${worker}`, 24)),
    h("rect.pressure", { x: 10, y: 55, width: gauge.toFixed(1), height: 3, rx: 1.5 }),
  );
}
