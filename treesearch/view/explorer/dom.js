// Making elements, and wording numbers. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

export function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function swatch(colour, words) {
  return html("span", {}, html("span", { class: "swatch", style: `background: ${colour}` }), words);
}

/** Names often differ only at their ends, so it is the middle that goes. */
export function clipped(words, most) {
  const letters = [...words];
  if (letters.length <= most) return words;
  letters.splice(Math.floor((most - 1) / 2), letters.length - most + 1, "…");
  return letters.join("");
}

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const SHORT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 });

export const amount = (value) => WHOLE.format(value);
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const counted = (count, [one, many]) => `${amount(count)} ${count === 1 ? one : many}`;

export function figure(value) {
  const size = Math.abs(value);
  const extreme = size > 0 && (size < 1e-5 || size >= 1e12);
  const plain = (size >= 100 ? WHOLE : SHORT).format(value + 0);
  return (extreme ? value.toExponential(3) : plain).replace("-", "−");
}

export function showTip(event, rows) {
  const tip = byId("tip");
  tip.replaceChildren(...rows.filter(Boolean).map((row) => html("div", {}, row)));
  tip.hidden = false;
  const { clientX: x, clientY: y } = event;
  const fitsBelow = y + 16 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(4, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(4, fitsBelow ? y + 16 : y - 16 - tip.offsetHeight)}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}
