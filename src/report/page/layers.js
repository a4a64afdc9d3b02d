// The table of layers, the selected layer's details, and the histograms.

const asText = (value) => value ?? "";

// A column is shown if any layer has a value for it.
const COLUMNS = [
  { key: "position", title: "#", format: String, numeric: true, rising: true },
  { key: "name", title: "Layer", format: (name) => shortened(name, 40) },
  { key: "op", title: "Operator", format: asText },
  { key: "kernel", title: "Kernel", format: asText },
  { key: "precision", title: "Type", format: asText },
  { key: "own_error", title: "Own error", format: percent, numeric: true, hue: "error" },
  { key: "accumulated_error", title: "Accumulated", format: percent, numeric: true },
  { key: "clipped", title: "Clipped", format: percent, numeric: true },
  { key: "mflops", title: "MFLOPs", format: digits, numeric: true },
  { key: "gb_per_s", title: "GB/s", format: digits, numeric: true },
  {
    key: "of_limit",
    title: "Of limit",
    format: (v) => (v == null ? "" : `${digits(v, 2)}%`),
    numeric: true,
  },
  {
    key: "time_ms",
    title: "Time, ms",
    format: (v) => v?.toFixed(3) ?? "",
    numeric: true,
    hue: "time",
  },
  { key: "share", title: "Share", format: percent, numeric: true },
];

const columnsOf = (layers) =>
  COLUMNS.filter(({ key }) => layers.some((layer) => layer[key] != null));

// Layers without a value come last, whichever way the order runs.
function sortedLayers(layers, { key, numeric }, rising) {
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = numeric ? (a, b) => magnitude(a) - magnitude(b) || 0 : collator.compare;
  return [...layers].sort((a, b) => {
    if (a[key] == null || b[key] == null) return (a[key] == null) - (b[key] == null);
    return (rising ? 1 : -1) * compare(a[key], b[key]);
  });
}

function layersSection({ layers }) {
  if (layers.length === 0) return null;
  const columns = columnsOf(layers);
  const cells = columns.map(({ key, format, numeric, hue }) => {
    const max = largest(layers.map((layer) => layer[key])) || 1;
    return (layer) =>
      html(
        "td",
        {
          class: numeric ? `number${hue ? " meter" : ""}` : null,
          style:
            hue && `--hue:var(--${hue});--share:${Math.min(magnitude(layer[key] ?? 0) / max, 1)}`,
          "data-key": key,
          title: key === "name" ? layer.name : null,
        },
        format(layer[key]),
      );
  });
  const rows = layers.map((layer, i) =>
    html(
      "tr",
      {
        class: layer.flag ? "flagged" : null,
        tabindex: 0,
        click: () => selection.set(i, "table"),
        keydown: (event) => event.key === "Enter" && selection.set(i, "table"),
      },
      cells.map((cell) => cell(layer)),
    ),
  );
  const body = html("tbody", {}, rows);
  const heads = columns.map((column, i) =>
    html(
      "th",
      { class: column.numeric ? "number" : null, "data-key": column.key, click: () => sortBy(i) },
      html("button", {}, column.title),
    ),
  );
  const card = html(
    "div",
    { class: "card flush" },
    html("table", {}, html("thead", {}, html("tr", {}, heads)), body),
  );

  function sortBy(i) {
    const before = heads[i].getAttribute("aria-sort");
    const rising = before ? before === "descending" : (columns[i].rising ?? !columns[i].numeric);
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[i].setAttribute("aria-sort", rising ? "ascending" : "descending");
    body.append(
      ...sortedLayers(layers, columns[i], rising).map((layer) => rows[layer.position - 1]),
    );
    card.scrollTop = 0;
  }

  function filter(event) {
    const wanted = event.target.value.toLowerCase();
    layers.forEach(({ name, op, kernel, nodes }, i) => {
      rows[i].hidden = ![name, op, kernel, ...nodes].join("\n").toLowerCase().includes(wanted);
    });
  }

  sortBy(0);
  selection.mark(rows);
  selection.watch((index, source) => {
    if (source === "table") return;
    const top = rows[index].getBoundingClientRect().top - card.getBoundingClientRect().top;
    card.scrollTop += top - card.clientHeight / 2;
  });
  return section(
    "layers",
    "Layers",
    null,
    html("input", {
      type: "search",
      placeholder: "Filter by name or operator",
      "aria-label": "Filter",
      input: filter,
    }),
    card,
  );
}

// The quantizer's range [low, high] covers the middle two thirds of the bins. The rest are clipped.
function histogram({ tensor, low, high, min, max, clipped, histogram: counts }) {
  const [width, height] = [216, 56];
  const [left, right] = [width / 6, (5 * width) / 6];
  const bin = width / counts.length;
  const tallest = Math.log1p(largest(counts)) || 1;
  const bars = (inside) =>
    counts
      .map((count, i) => {
        const within = (i + 0.5) * bin > left && (i + 0.5) * bin < right;
        const size = ((height - 4) * Math.log1p(count)) / tallest;
        return within === inside && count > 0
          ? `M${i * bin},${height}v${-size}h${bin}v${size}z`
          : "";
      })
      .join("");
  const label = (x, value) =>
    svg("text", { x, y: height + 12, "text-anchor": "middle" }, digits(value));
  return html(
    "figure",
    { class: "histogram" },
    html("h3", { title: tensor }, shortened(tensor, 52)),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height + 15}`, role: "img", "aria-label": "Histogram" },
      svg("rect", { class: "range", x: left, width: right - left, height }),
      svg("path", { class: "kept", d: bars(true) }),
      svg("path", { class: "clipped", d: bars(false) }),
      label(left, low),
      label(right, high),
    ),
    html("p", { class: "faint" }, `${digits(min)} to ${digits(max)}; ${percent(clipped)} clipped`),
  );
}

function detailPane(layers) {
  const pane = html("aside", { id: "detail", class: "card stack", "aria-live": "polite" });
  const columns = columnsOf(layers).slice(2);
  selection.watch((index) => {
    const layer = layers[index];
    const details = columns.map(({ key, title, format }) => [title, format(layer[key])]);
    details.splice(1, 0, ["Shape", layer.shape.join(" × ")]);
    details.push(
      ["In float", layer.reason],
      ["Covers", layer.nodes.filter((n) => n !== layer.name).join(", ")],
    );
    pane.replaceChildren();
    filled(pane, {}, [
      html("div", {}, html("h2", {}, layer.name), html("span", { class: "bad" }, layer.flag)),
      html(
        "dl",
        {},
        details
          .filter(([, text]) => text)
          .map(([title, text]) => [html("dt", {}, title), html("dd", {}, text)]),
      ),
      (layer.ranges ?? []).map(histogram),
    ]);
  });
  return pane;
}

function rangesSection({ layers }) {
  const FIRST = 10;
  const entries = layers.flatMap((layer, index) =>
    (layer.ranges ?? []).map((range) => ({ range, index })),
  );
  if (entries.length === 0) return null;
  entries.sort((a, b) => b.range.clipped - a.range.clipped);
  const cards = entries.map(({ range, index }, i) =>
    html(
      "div",
      { class: "card", hidden: i < FIRST ? null : "", click: () => selection.reveal(index) },
      histogram(range),
    ),
  );
  const showAll = (event) => {
    for (const card of cards) card.hidden = false;
    event.target.remove();
  };
  selection.mark(cards, (i) => entries[i].index);
  return section(
    "ranges",
    "Ranges",
    "What reaches each quantizer, the most clipped first. " +
      "The band is the chosen range; counts are on a log scale.",
    html("div", { class: "grid" }, cards),
    cards.length > FIRST && html("button", { click: showAll }, `Show all ${cards.length}`),
  );
}
