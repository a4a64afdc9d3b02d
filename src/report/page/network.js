// The network as a graph and as a strip of bars, coloured by error or by time.

const COLOURINGS = [
  { key: "own_error", title: "Error", hue: "error", format: percent },
  {
    key: "time_ms",
    title: "Time",
    hue: "time",
    format: (v) => (v == null ? "" : withUnit(v, "ms")),
  },
];

// Dragging pans. The wheel zooms once the graph has the focus, so that it does not trap scrolling.
function panAndZoom(frame, scene, size) {
  const view = { x: 0, y: 0, scale: 1 };
  const draw = () =>
    scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
  const fitting = () =>
    Math.min(frame.clientWidth / size.width, frame.clientHeight / size.height, 1) * 0.95;
  function pan(dx, dy) {
    view.x += dx;
    view.y += dy;
    draw();
  }
  function zoom(factor, x = frame.clientWidth / 2, y = frame.clientHeight / 2) {
    const change = Math.min(Math.max(view.scale * factor, fitting() / 2), 3) / view.scale;
    view.scale *= change;
    pan((x - view.x) * (1 - change), (y - view.y) * (1 - change));
  }
  // Centres the point (x, y), but leaves no more empty space above or below the graph than it must.
  function centre(x, y, scale) {
    const spare = frame.clientHeight - size.height * scale;
    const down = Math.min(Math.max(frame.clientHeight / 2 - y * scale, spare - 16), 16);
    Object.assign(view, {
      scale,
      x: frame.clientWidth / 2 - x * scale,
      y: spare > 0 ? spare / 2 : down,
    });
    draw();
  }

  let last = null;
  const arrows = {
    ArrowLeft: [40, 0],
    ArrowRight: [-40, 0],
    ArrowUp: [0, 40],
    ArrowDown: [0, -40],
  };
  filled(
    frame,
    {
      pointerdown: (event) => (last = event),
      pointermove(event) {
        if (!last || !event.buttons || !event.isPrimary) return;
        const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
        if (last.type === "pointerdown" && Math.hypot(dx, dy) < 4) return;
        frame.setPointerCapture(event.pointerId);
        last = event;
        pan(dx, dy);
      },
      pointerup: () => (last = null),
      wheel(event) {
        if (!event.ctrlKey && document.activeElement !== frame) return;
        event.preventDefault();
        const box = frame.getBoundingClientRect();
        zoom(Math.exp(-event.deltaY / 400), event.clientX - box.left, event.clientY - box.top);
      },
      keydown(event) {
        if (!arrows[event.key]) return;
        event.preventDefault();
        pan(...arrows[event.key]);
      },
    },
    [],
  );
  return {
    zoom,
    fit: () => centre(size.width / 2, 0, fitting()),
    show: (x, y) => centre(x, y, Math.max(view.scale, 0.8)),
  };
}

// Returns an SVG path of Bézier curves, each of which leaves and arrives vertically.
function curveThrough(points) {
  return points
    .map(([x, y], i) => {
      if (i === 0) return `M${x},${y}`;
      const [fromX, fromY] = points[i - 1];
      return `C${fromX},${(fromY + y) / 2} ${x},${(fromY + y) / 2} ${x},${y}`;
    })
    .join("");
}

function graphView(layers, graph) {
  const { node_width: width, node_height: height } = graph;
  const nodes = layers.map((layer, i) =>
    svg(
      "g",
      {
        class: `node${layer.flag ? " flagged" : ""}`,
        transform:
          `translate(${graph.centres[i][0] - width / 2} ` + `${graph.centres[i][1] - height / 2})`,
        click: () => selection.set(i, "graph"),
      },
      svg("title", {}, layer.name),
      svg("rect", { width, height, rx: 6 }),
      svg("text", { class: "name", x: 8, y: 15 }, shortened(layer.name, 23)),
      svg("text", { x: 8, y: 29 }, shortened(layer.op === "Layer" ? layer.kernel : layer.op, 19)),
      svg("text", { x: width - 8, y: 29, "text-anchor": "end" }),
    ),
  );
  const scene = svg("g", {}, svg("path", { d: graph.paths.map(curveThrough).join("") }), nodes);
  const element = svg(
    "svg",
    { id: "graph", tabindex: 0, role: "img", "aria-label": "The network" },
    scene,
  );
  const camera = panAndZoom(element, scene, graph);
  selection.mark(nodes);
  selection.watch((index, source) => source !== "graph" && camera.show(...graph.centres[index]));
  function colour({ key, format }, shares) {
    nodes.forEach((node, i) => {
      node.style.setProperty("--heat", `${70 * shares[i]}%`);
      node.lastChild.textContent = format(layers[i][key]);
    });
  }
  return { element, camera, colour };
}

function overview(layers) {
  const slots = layers.map((layer, i) =>
    svg(
      "rect",
      { class: "slot", x: i, width: 1, height: 1, click: () => selection.set(i) },
      svg("title", {}, layer.name),
    ),
  );
  const bars = svg("g");
  const element = svg(
    "svg",
    { id: "overview", viewBox: `0 0 ${layers.length} 1`, preserveAspectRatio: "none" },
    bars,
    slots,
  );
  const caption = html("p", { class: "faint" });
  selection.mark(slots);
  function colour({ key }, shares) {
    bars.replaceChildren(
      ...shares.map((share, i) =>
        svg("rect", {
          class: layers[i].flag ? "flagged" : null,
          x: i + 0.1,
          y: 1 - share,
          width: 0.8,
          height: share,
        }),
      ),
    );
    caption.textContent = "The time of each layer, in the order in which they run.";
    if (key !== "own_error") return;
    const errors = layers.map((layer) => magnitude(layer.accumulated_error));
    const max = largest(errors);
    const points = errors.map(
      (error, i) => `${i + 0.5},${0.99 - 0.97 * Math.min(error / (max || 1), 1)}`,
    );
    bars.append(svg("polyline", { points: points.join(" ") }));
    caption.textContent =
      "Bars: each layer's own error. " +
      `Line: the accumulated error, on a scale of its own up to ${percent(max)}.`;
  }
  return { element, caption, colour };
}

function networkSection({ layers, graph }) {
  if (layers.length === 0) return null;
  const [strip, picture] = [overview(layers), graphView(layers, graph)];
  const colourings = COLOURINGS.filter(({ key }) => layers.some((layer) => layer[key] != null));
  const buttons = colourings.map((colouring, i) =>
    html("button", { click: () => colourBy(i) }, colouring.title),
  );
  const top = html("span", { class: "faint" });
  const legend = [html("span", { class: "faint" }, "0"), html("span", { class: "ramp" }), top];
  const tool = (text, label, click) => html("button", { "aria-label": label, click }, text);
  const zooming = html(
    "div",
    { class: "tools zooming" },
    tool("−", "Zoom out", () => picture.camera.zoom(2 / 3)),
    tool("+", "Zoom in", () => picture.camera.zoom(3 / 2)),
    tool("Fit", "Fit", () => picture.camera.fit()),
  );
  const element = section(
    "network",
    "Network",
    "Drag to pan. Click a layer to select it; the wheel then zooms.",
    html(
      "div",
      { class: "stack" },
      html(
        "div",
        { class: "card stack" },
        html("div", { class: "tools" }, buttons, legend),
        html("div", {}, strip.element, strip.caption),
      ),
      html(
        "div",
        { class: "panes" },
        html("div", { class: "card flush" }, picture.element, zooming),
        detailPane(layers),
      ),
    ),
  );

  function colourBy(chosen) {
    const { key, hue, format } = colourings[chosen];
    const max = largest(layers.map((layer) => layer[key]));
    const shares = layers.map((layer) => Math.min(magnitude(layer[key] ?? 0) / (max || 1), 1));
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
    element.style.setProperty("--hue", `var(--${hue})`);
    top.textContent = format(max);
    for (const view of [strip, picture]) view.colour(colourings[chosen], shares);
  }
  colourBy(0);
  return element;
}
