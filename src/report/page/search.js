// What the tuner tried, as accuracy against latency, and what it changed.

// Returns round ticks that enclose the values, and a function from a value to its pixel position.
function axis(values, from, to) {
  const finite = values.filter(Number.isFinite);
  const [min, max] = finite.length > 0 ? [Math.min(...finite), Math.max(...finite)] : [0, 1];
  const span = max - min || Math.abs(max) / 10 || 1;
  const unit = 10 ** Math.floor(Math.log10(span / 4));
  const spacing = unit * [1, 2, 5, 10].find((factor) => factor * unit >= span / 4);
  const [first, last] = [Math.floor(min / spacing - 0.1), Math.ceil(max / spacing + 0.1)];
  const ticks = Array.from({ length: last - first + 1 }, (_, i) =>
    Number(((first + i) * spacing).toPrecision(10)),
  );
  return {
    ticks,
    place: (value) => from + ((value / spacing - first) / (last - first)) * (to - from),
  };
}

function scatter({ points, metric, reference }, width) {
  const [height, left, bottom] = [300, 56, 260];
  const shown = points.filter((point) => Number.isFinite(point.value));
  const x = axis(
    shown.map((point) => point.latency_ms),
    left,
    width - 16,
  );
  const y = axis([reference, ...shown.map((point) => point.value)], bottom, 24);
  const level = (value, kind) =>
    svg("line", { class: kind, x1: left, x2: width - 16, y1: y.place(value), y2: y.place(value) });
  const text = (across, down, anchor, content) =>
    svg("text", { x: across, y: down, "text-anchor": anchor }, content);
  const dot = (point) =>
    svg(
      "circle",
      {
        class: `${point.within_budget ? "within" : ""} ${point.chosen ? "chosen" : ""}`,
        cx: x.place(point.latency_ms),
        cy: y.place(point.value),
        r: point.chosen ? 7 : 4.5,
      },
      svg(
        "title",
        {},
        `${point.label}: ${digits(point.value, 4)} at ${withUnit(point.latency_ms, "ms")}`,
      ),
    );
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Accuracy against latency" },
    y.ticks.map((tick) => [level(tick), text(left - 8, y.place(tick) + 4, "end", `${tick}`)]),
    x.ticks.map((tick) => text(x.place(tick), bottom + 16, "middle", `${tick}`)),
    text(0, 11, "start", metric),
    text((left + width) / 2, height - 4, "middle", "Latency, ms"),
    Number.isFinite(reference) && [
      level(reference, "mark"),
      text(width - 16, y.place(reference) - 5, "end", "float"),
    ],
    [...shown].sort((a, b) => a.chosen - b.chosen).map(dot),
  );
}

function searchSection({ search }) {
  if (!search) return null;
  const chart = html("div", { class: "card" });
  const draw = () => chart.replaceChildren(scatter(search, Math.min(innerWidth, 1180) - 72));
  addEventListener("resize", draw);
  draw();
  const goals = search.goals.map((goal) => [
    goal.title,
    digits(goal.limit),
    digits(goal.measured),
    `${digits(goal.low)} to ${digits(goal.high)}`,
    verdictCell(goal.met),
  ]);
  const changes = search.changes.map(({ name, kind, from, to, reason }) => [
    name,
    kind,
    from,
    to,
    reason,
  ]);
  return section(
    "search",
    "The search",
    "Each model that was scored on all the search's samples. " +
      "Filled dots are within the budget; the ringed one was chosen.",
    html(
      "div",
      { class: "stack" },
      chart,
      html(
        "div",
        { class: "card" },
        plainTable(
          ["Goal, on held-out samples", "Limit", "Measured", "95% interval", ""],
          [1, 2, 3],
          goals,
        ),
      ),
      changes.length > 0 &&
        html(
          "div",
          { class: "card prose" },
          plainTable(["Changed", "What", "From", "To", "Why"], [], changes),
        ),
    ),
  );
}
