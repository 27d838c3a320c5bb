// Building elements and keeping the page in step with them. Strings only ever become text nodes.

/**
 * @typedef {Element | string | false | null | undefined} Child
 * @typedef {(event: Event) => unknown} Handler
 * @typedef {Record<string, string | number | boolean | null | undefined | Handler>} Attributes
 */

const SVG = new Set(["svg", "g", "path", "rect", "text", "title"]);
const EVENTS = ["click", "input", "change", "submit"];

/** @type {WeakMap<Node, Attributes>} */
const described = new WeakMap();

for (const type of EVENTS) {
  document.addEventListener(type, (event) => {
    for (const node of event.composedPath()) {
      const handler = node instanceof Node && described.get(node)?.[`on${type}`];
      if (typeof handler === "function") handler(event);
    }
  });
}

/**
 * @param {string} name A tag and its classes, as in `p.note`.
 * @param {Attributes} attributes `key` says which element this one carries on from.
 * @param {(Child | Child[])[]} children
 */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".").filter(Boolean);
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key !== "key" && value !== false && value != null && typeof value !== "function") {
      element.setAttribute(key, value === true ? "" : String(value));
    }
  }
  described.set(element, attributes);
  element.append(...present(children.flat()));
  return element;
}

/** @param {Child[]} children */
const present = (children) => children.flatMap((child) => (child ? [child] : []));

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${described.get(node)?.key ?? ""}`;

/**
 * Gives an element these children. Those that it has are kept, with their focus and selection.
 * @param {Element} parent @param {(Child | Node)[]} children
 */
export function patch(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const old of [...parent.childNodes].reverse()) {
    const alike = spare.get(identity(old)) ?? [];
    spare.set(identity(old), alike);
    alike.push(old);
  }
  const wanted = children.flatMap((child) => {
    if (!child) return [];
    const node = typeof child === "string" ? new Text(child) : child;
    const old = spare.get(identity(node))?.pop();
    return [old ? update(old, node) : node];
  });
  [...spare.values()].flat().forEach((old) => old.remove());
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} old @param {Node} node */
function update(old, node) {
  if (!(old instanceof Element && node instanceof Element)) {
    if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  described.set(old, described.get(node) ?? {});
  patch(old, [...node.childNodes]);
  return old;
}

/** hill's sentences, with what is in backticks set as code. @param {string} text */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** A length of time in its two largest units. @param {number} seconds */
export function span(seconds) {
  const whole = Math.floor(seconds);
  const amounts = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60].map(Math.floor);
  const parts = amounts.map((amount, at) => (amount ? amount + ["d", "h", "min", "s"][at] : ""));
  const first = parts.findIndex(Boolean);
  return first < 0 ? "0s" : parts.slice(first, first + 2).join(" ").trim();
}

const NUMBERS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} number */
export const tidy = (number) => NUMBERS.format(number);

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A value, with its unit set smaller. @param {string} shown */
export function reading(shown) {
  const [, number, unit] = /^(-?[\d.]+)([^\d\s:.-]\D*)$/.exec(shown) ?? ["", shown, ""];
  const symbol = unit.replace(/^deg(?=[CF])/, "°");
  return h(`span.value${shown.length > 14 ? ".long" : ""}`, {}, number, unit && h("small", {}, symbol));
}

/** @param {number} share From 0 to 1. @param {number} [opacity] */
export function bar(share, opacity = 1) {
  const width = `${(Math.min(Math.abs(share), 1) * 100).toFixed(1)}%`;
  const fill = h("rect", { width, height: "100%", opacity: opacity.toFixed(2) });
  return h(`svg.bar${share < 0 ? ".negative" : ""}`, { "aria-hidden": "true" }, fill);
}

/** @param {string} id @param {string} title @param {(Child | Child[])[]} children */
export function section(id, title, ...children) {
  const heading = h("h2", { id: `${id}-title` }, title);
  return h("section", { id, key: id, "aria-labelledby": heading.id }, heading, ...children);
}

const PAGE = 48;
/** @type {Map<string, {query: string, most: number}>} */
const lists = new Map();

/**
 * A list that can be searched once it is long, and is shown a page at a time.
 * @template Item
 * @param {string} id @param {Item[]} items
 * @param {(item: Item) => string} words @param {(item: Item) => Element} show
 */
export function list(id, items, words, show, name = "ul.cards") {
  const state = lists.get(id) ?? { query: "", most: PAGE };
  lists.set(id, state);
  /** @param {Partial<typeof state>} change */
  const set = (change) => {
    Object.assign(state, change);
    document.dispatchEvent(new Event("redraw"));
  };
  const found = items.filter((item) => words(item).toLowerCase().includes(state.query));
  const label = `Search ${items.length.toLocaleString("en")} ${id}`;
  /** @type {Handler} */
  const oninput = ({ target }) =>
    target instanceof HTMLInputElement && set({ query: target.value.trim().toLowerCase() });
  const more = found.length - state.most;
  return [
    (items.length > 12 || state.query) &&
      h("input.search", { type: "search", placeholder: label, "aria-label": label, oninput }),
    h(name, {}, found.slice(0, state.most).map(show)),
    state.query && !found.length && h("p.note", {}, "Nothing matches."),
    more > 0 &&
      h("button.more", { onclick: () => set({ most: state.most * 5 }) }, `Show more (${more} left)`),
  ];
}
