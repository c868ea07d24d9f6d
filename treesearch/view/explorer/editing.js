// Cuts and restorings by hand, and the line of Python that gives the same tree.

import { edited, leafFrom, trees } from "./model.js";

export function toggled(root, path) {
  return edited(root, path, (node) => node.was ?? leafFrom(node));
}

/** The ids that are cut in `mine`, and the leaves of `given` that are branches again. */
export function handEdits(given, mine, found = { cut: [], restored: [] }) {
  if (given === mine || !(given.test || mine.test)) return found;
  if (!mine.test) {
    found.cut.push(mine.id);
  } else if (!given.test) {
    found.restored.push(given);
    handEdits(given.was, mine, found);
  } else {
    for (const [slot, kid] of given.kids.entries()) handEdits(kid, mine.kids[slot], found);
  }
  return found;
}

function cutLeaves(node) {
  return node.was ? [node.id] : node.kids.flatMap(cutLeaves);
}

const cutting = (ids) => (ids.length ? `.cut([${ids.join(", ")}])` : "");

export function codeFor(stop, hand) {
  const search = stop.trail.code;
  const stateAt = (own, result) => (own?.code ? result + own.code : trees.code);
  if (!hand) return stateAt(stop, search);
  if (stop.isPruning && hand.root.isWhole) return trees.code + cutting(cutLeaves(hand.root));
  // A search that the line needs twice is run once.
  const isNamed = hand.restored.length > 0 && search.endsWith(")");
  const restoring = hand.restored.map(({ id, wholeAt }) => {
    const branch = `${stateAt(wholeAt, isNamed ? "found" : search)}.branch(${id})`;
    return `.replace(${id}, ${branch}, keep_ids=True)`;
  });
  const start = stateAt(stop, isNamed ? `(found := ${search})` : search);
  return start + restoring.join("") + cutting(hand.cut);
}
