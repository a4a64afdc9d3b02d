// Builds DOM elements and formats numbers. Text only ever becomes text nodes, never markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const section = (id, title, note, ...children) =>
  html(
    "section",
    { id },
    html("h2", {}, title),
    note ? html("p", { class: "faint" }, note) : null,
    children,
  );

// A cell is text, or {text, class}. Columns whose indices are in `numeric` align to the right.
function plainTable(titles, numeric, rows) {
  const cell = (tag) => (content, i) =>
    html(
      tag,
      { class: content.class ?? (numeric.includes(i) ? "number" : null) },
      content.text ?? content,
    );
  const body = rows.map((row) => html("tr", {}, row.map(cell("td"))));
  return html(
    "div",
    { class: "scroll" },
    html("table", {}, html("tr", {}, titles.map(cell("th"))), body),
  );
}

// The data has "nan" and "inf" for what JSON cannot hold. Both rank above every number.
const magnitude = (value) => (typeof value === "string" ? Infinity : value);
const largest = (values) => Math.max(0, ...values.filter(Number.isFinite));

function digits(value, count = 3) {
  if (typeof value !== "number") return { nan: "NaN", inf: "∞", "-inf": "-∞" }[value] ?? "";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e7)) return value.toExponential(1);
  return size === 0 || size >= 10 ** (count - 1) ? value.toFixed(0) : value.toPrecision(count);
}

function percent(value) {
  if (typeof value !== "number") return digits(value);
  if (value > 0 && value < 0.005) return "<0.01%";
  return `${value.toFixed(value === 0 ? 0 : value < 10 ? 2 : 1)}%`;
}

function withUnit(value, unit) {
  if (unit === "%") return `${typeof value === "number" ? value.toFixed(1) : digits(value)}%`;
  if (unit !== "B") return `${digits(value, unit ? 3 : 5)} ${unit}`.trim();
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), 3);
  return `${digits(value / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}

// Cuts a long name at the front, because layers' names differ mostly at the end.
function shortened(text, width) {
  const letters = [...text];
  return letters.length <= width ? text : `…${letters.slice(1 - width).join("")}`;
}

// One layer is selected at a time, in every view.
const selection = {
  views: [],
  // `show` is told the layer's index, and the view in which the user chose it.
  watch(show) {
    this.views.push(show);
  },
  mark(elements, indexOf = (i) => i) {
    this.watch((index) =>
      elements.forEach((e, i) => e.classList.toggle("selected", indexOf(i) === index)),
    );
  },
  set(index, source) {
    for (const show of this.views) show(index, source);
  },
  reveal(index) {
    this.set(index);
    document.getElementById("network").scrollIntoView();
  },
};
