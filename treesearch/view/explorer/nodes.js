// One node of the tree: its box, and its details.

import { amount, clipped, counted, hideTip, html, percent, showTip, svg, swatch } from "./dom.js";
import { BOX } from "./layout.js";
import { data, predictionOf, trees } from "./model.js";

const LISTED_CLASSES = 8;

const outcomeOf = (box) => box.parent?.node.test.outcomes[box.path.at(-1)] ?? "all rows";

function shareBar(node) {
  const full = BOX.width - 12;
  const part = (x, width, fill) =>
    svg("rect", { class: "share", x, y: 29, width, height: 5, fill });
  if (!trees.classes) return [];
  const parts = [part(6, full, "var(--faint)")];
  let x = 6;
  for (const [at, share] of node.n > 0 ? node.values.entries() : []) {
    if (share * full >= 0.25) parts.push(part(x, share * full, trees.colours[at]));
    x += share * full;
  }
  return parts;
}

function details(box, remark) {
  const { node, parent } = box;
  const likeliest = [...node.values.keys()].sort((a, b) => node.values[b] - node.values[a]);
  const listed = trees.classes ? likeliest.slice(0, LISTED_CLASSES) : [];
  const share = (at) => `${trees.classes[at]}: ${percent(node.values[at])}`;
  const branch = node.was ?? node;
  const verb = node.was ? "restore" : "cut";
  return [
    html("b", {}, `Node ${node.id}`),
    parent && `${parent.node.test.name}: ${outcomeOf(box)}`,
    `${node.test ? "As a leaf it would give" : "It gives"} ${predictionOf(node)} (${node.support})`,
    ...listed.filter((at) => node.values[at] > 0).map((at) => swatch(trees.colours[at], share(at))),
    remark,
    branch.test &&
      html(
        "i",
        {},
        `Click to ${verb} ${branch.test.words}, with ${counted(branch.leaves, data.units)}`,
      ),
  ];
}

function pressable(label, press) {
  const keydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    press();
  };
  return { role: "button", tabindex: 0, "aria-label": label, click: press, keydown };
}

/** What is left of a branch that was cut. */
function stub(branch) {
  const x = BOX.width + 12;
  return [
    svg("path", { class: "stub", d: `M${BOX.width},${BOX.height / 2}H${x}` }),
    svg("rect", { class: "stub", x, y: 4, width: BOX.width, height: BOX.height - 8, rx: 5 }),
    svg("text", { class: "quiet", x: x + 5, y: 17 }, clipped(branch.test.words, 17)),
    svg("text", { class: "quiet", x: x + 5, y: 29 }, `${counted(branch.leaves, data.units)} cut`),
  ];
}

function foldToggle(box, press) {
  const isOpen = box.kids.length > 0;
  const label = `${isOpen ? "Fold" : "Unfold"} node ${box.node.id}`;
  const [cx, cy] = [BOX.width + 5, BOX.height / 2];
  return svg(
    "g",
    { class: "toggle", "aria-expanded": isOpen, ...pressable(label, press) },
    svg("circle", { cx, cy, r: 7.5 }),
    svg("path", { d: `M${cx - 4},${cy}h8${isOpen ? "" : "m-4,-4v8"}`, stroke: "var(--ink)" }),
  );
}

/** All that a node's element shows. While this stays the same, the element can stay. */
export function lookOf(box) {
  const { counts, test, was, leaves } = box.node;
  return [counts, test, was?.test, was?.leaves, box.kids.length || -leaves, outcomeOf(box)];
}

/** The element outlives the box, so its actions are given the node's id. */
export function nodeMark(box, { toggle, fold, boxOf, remark }) {
  const { node } = box;
  const isFolded = node.test && !box.kids.length;
  const frame = { width: BOX.width, height: BOX.height, rx: 5 };
  const title = node.test?.name ?? predictionOf(node);
  const canToggle = node.test || node.was;
  const label = `${node.was ? "Restore" : "Cut"} node ${node.id}`;
  const tip = (event) => showTip(event, details(boxOf(node.id), remark(node)));
  const body = svg(
    "g",
    {
      class: "body",
      ...(canToggle ? pressable(label, () => toggle(boxOf(node.id))) : {}),
      ...{ pointermove: tip, pointerleave: hideTip },
    },
    ...(node.was ? stub(node.was) : []),
    isFolded && svg("rect", { class: "pile", x: 3, y: 3, ...frame }),
    svg("rect", { class: "box", ...frame }),
    svg("text", { class: "quiet", x: 6, y: 12 }, clipped(outcomeOf(box), 17)),
    svg(
      "text",
      { class: node.test ? "" : "strong", x: 6, y: 25 },
      clipped(title, node.test ? 16 : 15),
    ),
    ...shareBar(node),
  );
  const left = node.kids.length - box.kids.length;
  const aside = isFolded ? counted(node.leaves, data.units) : left > 0 && `+${amount(left)} more`;
  const asideAt = isFolded ? { x: BOX.width + 17, y: 23 } : { x: 6, y: BOX.height + 12 };
  return svg(
    "g",
    {
      "data-id": node.id,
      style: `--class: ${trees.colours[node.label]}`,
    },
    body,
    aside && svg("text", { class: "quiet aside", ...asideAt }, aside),
    node.kids.length && foldToggle(box, () => fold(boxOf(node.id))),
  );
}

export function linkTo(box) {
  const { parent } = box;
  const [from, to] = [parent.y + BOX.height / 2, box.y + BOX.height / 2];
  return `M${parent.x + BOX.width},${from}H${box.x - 7}V${to}H${box.x}`;
}
