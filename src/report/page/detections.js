// A detector's boxes: AP by size and by class, and the detections that were lost and gained.

function precisionCard(title, rows) {
  if (rows.length === 0) return null;
  const cells = rows.map(({ title, objects, reference, value }) => [
    html("div", { class: "clip", title }, title),
    `${objects}`,
    reference.toFixed(1),
    value.toFixed(1),
    (value - reference).toFixed(1),
  ]);
  const titles = [title, "Objects", "Float", report.precision, "Change"];
  return html("div", { class: "card precision" }, plainTable(titles, [1, 2, 3, 4], cells));
}

function boxesCard({ name, image, size, kept, lost, gained }) {
  const text = ({ title, score }) => `${title} ${score.toFixed(2)}`;
  const drawn = (kind) => (found) => {
    const [x, y, width, height] = found.box;
    return svg("rect", { class: kind, x, y, width, height }, svg("title", {}, text(found)));
  };
  const listed = (word, kind, boxes) =>
    boxes.length > 0 &&
    html("p", {}, html("span", { class: kind }, word), boxes.map(text).join(", "));
  return html(
    "figure",
    { class: "card" },
    image
      ? svg(
          "svg",
          { viewBox: `0 0 ${size[0]} ${size[1]}`, role: "img", "aria-label": name },
          svg("image", { href: image, width: size[0], height: size[1] }),
          [kept.map(drawn("kept")), lost.map(drawn("lost")), gained.map(drawn("gained"))],
        )
      : null,
    listed("Lost ", "lost", lost),
    listed("Gained ", "gained", gained),
    html("p", { class: "faint clip", title: name }, name.split("/").pop()),
  );
}

function detectionsSection({ detections, samples_seen }) {
  if (!detections) return null;
  const { threshold, kept, lost, gained, sizes, classes, images } = detections;
  return section(
    "detections",
    "Detections",
    `On ${samples_seen} images, at a score of ${threshold} or more: ` +
      `${kept} kept, ${lost} lost and ${gained} gained. The images that changed most are below.`,
    html(
      "div",
      { class: "grid" },
      precisionCard("AP by size", sizes),
      precisionCard("AP by class", classes),
    ),
    html("div", { class: "grid" }, images.map(boxesCard)),
  );
}
