// Size against score, with the frontier and each search's trail.

import { amount, byId, figure, hideTip, showTip, svg } from "./dom.js";
import { data, scores, summary, trails, trees } from "./model.js";

const MARGIN = { left: 50, right: 12, top: 10, bottom: 32 };
const MOST_DOTS = 120;
const REACH = 24;

function extent(values) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  return values.length ? [low, high] : [0, 1];
}

function evenTicks(low, high, least = 0) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(least, power * [1, 2, 5, 10].find((own) => own * power >= rough));
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: 7 }, (_, at) => (first + at) * step);
  return ticks.filter((tick) => tick <= high);
}

function logTicks(high) {
  const powers = Array.from({ length: 9 }, (_, power) => 10 ** power);
  const ticks = powers.flatMap((power) => (high < 300 ? [1, 2, 5] : [1]).map((own) => own * power));
  return ticks.filter((tick) => tick <= high);
}

function axesFor(points, width, height) {
  const [least, most] = extent(points.map(([size]) => size));
  const [low, high] = extent(points.map(([, score]) => score));
  const room = 0.06 * (high - low > 1e-9 * Math.abs(high) ? high - low : Math.abs(high) || 1);
  const warp = trees ? Math.log : (size) => size;
  const from = warp(trees ? 1 : least);
  const span = warp(most) - from || 1;
  const across = width - MARGIN.left - MARGIN.right - 8;
  const down = height - MARGIN.top - MARGIN.bottom;
  return {
    x: (size) => MARGIN.left + 8 + (across * (warp(size) - from)) / span,
    y: (score) => MARGIN.top + (down * (high + room - score)) / (high - low + 2 * room),
    sizes: trees && most > 8 ? logTicks(most) : evenTicks(least, Math.max(most, least + 1), 1),
    scores: evenTicks(low - room, high + room),
  };
}

function grid(axes, score, width, height) {
  const bottom = height - MARGIN.bottom;
  const rule = (d) => svg("path", { d, stroke: "var(--faint)" });
  const tick = (value) => (score.percent ? `${figure(100 * value)}%` : figure(value));
  const title = data.units[1].replace(/^in /, "");
  return [
    ...axes.sizes.flatMap((size) => [
      rule(`M${axes.x(size)},${MARGIN.top}V${bottom}`),
      svg("text", { x: axes.x(size), y: bottom + 14, class: "quiet middle" }, amount(size)),
    ]),
    ...axes.scores.flatMap((value) => [
      rule(`M${MARGIN.left},${axes.y(value)}H${width - MARGIN.right}`),
      svg("text", { x: MARGIN.left - 4, y: axes.y(value) + 4, class: "quiet end" }, tick(value)),
    ]),
    svg("text", { x: (width + MARGIN.left) / 2, y: height - 3, class: "quiet middle" }, title),
  ];
}

function trailMarks(trail, places, isCurrent) {
  const stops = trail.stops.filter((stop) => places.has(stop));
  const stroke = trail.colour;
  const line = (wanted, style) => {
    const moves = stops.filter((stop) => places.has(stop.parent) && wanted(stop));
    const d = moves.map((stop) => `M${places.get(stop.parent)}L${places.get(stop)}`).join("");
    return svg("path", { d, stroke, fill: "none", "stroke-width": 1.5, ...style });
  };
  const dot = (stop, r, style) => {
    const [cx, cy] = places.get(stop);
    return svg("circle", { cx, cy, r, fill: stroke, ...style });
  };
  const isTaken = (stop) => stop.at < trail.length;
  const dotted = isCurrent && stops.length <= MOST_DOTS ? stops : [];
  const end = trail.stops[trail.end];
  return svg(
    "g",
    { opacity: isCurrent ? 1 : 0.5 },
    line((stop) => isTaken(stop) && !stop.move.rewrites),
    line((stop) => isTaken(stop) && stop.move.rewrites, { class: "rewrites" }),
    line((stop) => !isTaken(stop), { opacity: 0.2 }),
    ...dotted.map((stop) => dot(stop, 2, isTaken(stop) ? {} : { fill: "white", stroke })),
    places.has(end) && dot(end, 5.5, { stroke: "white" }),
  );
}

export class Landscape {
  #element = byId("landscape");
  #marks = svg("g", { "pointer-events": "none" });
  #places = new Map();
  #drawn;
  #axes;

  constructor(go) {
    this.#element.addEventListener("click", (event) => {
      const stop = this.#nearest(event);
      if (stop) go(stop);
    });
    this.#element.addEventListener("pointermove", (event) => {
      const stop = this.#nearest(event);
      if (stop) showTip(event, [`${stop.trail.name}: ${summary(stop)}`, stop.move?.words]);
      else hideTip();
    });
    this.#element.addEventListener("pointerleave", hideTip);
  }

  show(stop, hand, index) {
    const { clientWidth, clientHeight } = this.#element;
    const wanted = [stop.trail.index, index, clientWidth, clientHeight].join();
    if (wanted !== this.#drawn) this.#draw(stop.trail, index, clientWidth, clientHeight);
    this.#drawn = wanted;
    const marks = [];
    if (this.#places.has(stop)) {
      const [cx, cy] = this.#places.get(stop);
      const ring = { r: 8, fill: "none", stroke: "var(--ink)", "stroke-width": 2 };
      marks.push(svg("circle", { id: "landscape-here", cx, cy, ...ring }));
    }
    if (hand && index === 0 && hand.error !== null) {
      const x = Math.min(this.#axes.x(hand.root.leaves), clientWidth - 6);
      const y = Math.max(6, Math.min(this.#axes.y(hand.error), clientHeight - MARGIN.bottom));
      const isRight = x > clientWidth / 2;
      const label = { x: x + (isRight ? -10 : 10), y: y + 4, class: isRight ? "end" : "" };
      const d = `M${x},${y - 6}l6,6l-6,6l-6,-6z`;
      marks.push(svg("path", { id: "landscape-hand", d }), svg("text", label, "yours"));
    }
    this.#marks.replaceChildren(...marks);
  }

  #draw(current, index, width, height) {
    const score = scores[index];
    // Each method has an f of its own, on a scale of its own.
    const others = score.isOwn && trees ? [] : trails.filter((trail) => trail !== current);
    const stops = [...others, current].flatMap((trail) => trail.stops);
    // The empty committee's f is only a floor, and would flatten all the rest.
    const isEmpty = (stop) => stop.size === 0 && stop.trail.pool.length > 0;
    const scored = stops.filter((stop) => stop.scores[index] !== null && !isEmpty(stop));
    const frontier = score.frontier ?? current.frontier;
    const points = scored.map((stop) => [stop.size, stop.scores[index]]);
    const axes = axesFor([...points, ...frontier], width, height);
    const placed = ([size, value]) => [axes.x(size), axes.y(value)].map((own) => +own.toFixed(1));
    this.#axes = axes;
    this.#places = new Map(scored.map((stop, at) => [stop, placed(points[at])]));
    const best = { fill: "none", stroke: "var(--pale)", "stroke-width": 4 };
    const middle = { x: width / 2, y: height / 2, class: "quiet middle" };
    this.#element.replaceChildren(
      ...(scored.length ? grid(axes, score, width, height) : []),
      svg("text", middle, !scored.length && "This search scores moves, and has no f."),
      svg("polyline", { points: frontier.map(placed).join(" "), ...best }),
      ...[...others, current].map((trail) => trailMarks(trail, this.#places, trail === current)),
      this.#marks,
    );
    const title = score.frontierTitle ?? "best pruning of each size";
    byId("landscape-key").textContent = frontier.length ? `grey: ${title}` : "";
  }

  #nearest(event) {
    const { left, top } = this.#element.getBoundingClientRect();
    let [best, least] = [null, REACH];
    for (const [stop, [x, y]] of this.#places) {
      const gap = Math.hypot(left + x - event.clientX, top + y - event.clientY);
      // A result is a larger target. Of equals, the current trail comes last and wins.
      const distance = gap - (stop.at === stop.trail.end ? 4 : 0);
      if (distance <= least) [best, least] = [stop, distance];
    }
    return best;
  }
}
