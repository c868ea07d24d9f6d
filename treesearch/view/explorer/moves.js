// Why a move was taken, and which others came nearest to it.

import { amount, byId, counted, html } from "./dom.js";
import { data, trees } from "./model.js";

const MOST_KEPT = 8;

function moveRow(move, verdict, attributes) {
  const gain = move.gain && `gain ${move.gain}, `;
  return html(
    "button",
    { type: "button", class: `move ${verdict}`, ...attributes },
    html("span", { class: "quiet" }, verdict),
    html(
      "span",
      {},
      html("span", { class: verdict === "refused" ? "words" : "words strong" }, move.words),
      trees && move.place >= 0 && html("span", { class: "quiet" }, ` #${move.place}`),
      html("span", { class: "quiet outcome" }, gain + counted(move.size, data.units)),
    ),
    html(
      "span",
      { class: "quiet why" },
      move.reason,
      move.rewrites && html("i", {}, " (rewrites)"),
    ),
  );
}

function choiceAt(from, current, title, { go, point }) {
  const listed = from.onward.filter((stop, at) => at < MOST_KEPT || stop === current);
  const pursued = listed.map((stop) =>
    moveRow(stop.move, stop.at < stop.trail.length ? "taken" : "kept", {
      "aria-current": stop === current,
      click: () => go(stop),
    }),
  );
  const refused = from.nearest.map((move) =>
    moveRow(move, "refused", { click: () => point(move.place) }),
  );
  const more = from.refused - refused.length;
  const note = more > 0 ? `${amount(more)} more refused` : "";
  const rows = [...pursued, ...refused];
  const heading = html("h2", {}, title, html("span", { class: "quiet" }, note));
  return html(
    "div",
    { class: "choice" },
    heading,
    ...(rows.length ? rows : ["No move was weighed."]),
  );
}

export function showMoves(stop, actions) {
  const isLast = !stop.onward.length || stop.at === stop.trail.end;
  const hasMore = stop.onward.length > 1 || (isLast && (stop.refused || stop.onward.length));
  const choices = [
    stop.parent && choiceAt(stop.parent, stop, "The move that led here", actions),
    (!stop.parent || hasMore) && choiceAt(stop, stop, "From here", actions),
  ];
  byId("moves").replaceChildren(...choices.filter(Boolean));
}
