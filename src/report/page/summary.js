// The verdict, the findings, the outputs of a check, the samples and the command.

function tile({ title, unit, value, reference, note }) {
  const max = largest([value, reference]) || 1;
  const side = (name, number, kind) => [
    html("span", { class: "faint" }, name),
    html("div", { class: kind, style: `width:${Math.max((100 * number) / max, 0) || 0}%` }),
    html("b", {}, withUnit(number, unit)),
  ];
  const figure =
    reference == null
      ? html("strong", {}, unit == null ? value : withUnit(value, unit))
      : html(
          "div",
          { class: "pair" },
          side("Float", reference, "bar"),
          side(report.precision, value, "bar ours"),
        );
  return html(
    "div",
    { class: "card tile" },
    html("h3", {}, title),
    figure,
    html("p", { class: "faint" }, note),
  );
}

function verdictSection({ verdict, tiles }) {
  const groups = [
    tiles.filter((t) => t.reference != null),
    tiles.filter((t) => t.reference == null),
  ];
  return html(
    "section",
    { id: "verdict", class: "stack" },
    html(
      "div",
      { class: `card banner ${verdict.tone}` },
      html("h2", {}, verdict.headline),
      html("p", {}, verdict.detail),
    ),
    groups.map((group) => group.length > 0 && html("div", { class: "tiles" }, group.map(tile))),
  );
}

function findingsSection({ findings }) {
  if (findings.length === 0) return null;
  const item = ({ text, remedy, layer }) =>
    html(
      "li",
      { class: "row" },
      html("div", {}, html("p", {}, text), html("p", { class: "faint" }, remedy)),
      layer != null && html("button", { click: () => selection.reveal(layer) }, "Show layer"),
    );
  return section(
    "findings",
    "Findings",
    null,
    html("div", { class: "card flush" }, html("ol", {}, findings.map(item))),
  );
}

const verdictCell = (passed) => ({
  text: passed ? "pass" : "FAIL",
  class: passed ? "good" : "bad",
});
const className = ({ index, name }) => (name ? `${index} ${name}` : `${index}`);

function outputCard(output) {
  const measures = output.measures.map(({ name, value, limit, passed }) =>
    limit == null
      ? [name, digits(value, 4), "", ""]
      : [name, percent(value), `${limit}%`, verdictCell(passed)],
  );
  const classes = output.top.map((best, i) =>
    [best, output.expected_top[i]].flatMap((entry) => [
      html("div", { class: "clip", title: className(entry) }, className(entry)),
      digits(entry.score),
    ]),
  );
  const { text, class: tone } = verdictCell(output.passed);
  return html(
    "div",
    { class: "card" },
    html(
      "div",
      { class: "row" },
      html("h3", {}, output.name, html("span", { class: "faint" }, ` ${output.shape.join(" × ")}`)),
      html("span", { class: tone, style: "white-space:nowrap" }, text),
    ),
    html("p", {}, output.problem),
    html(
      "div",
      { class: "sides" },
      measures.length > 0 && plainTable(["Measure", "Value", "Limit", ""], [1, 2], measures),
      classes.length > 0 &&
        plainTable(["Top classes", "Score", "Expected", "Score"], [1, 3], classes),
    ),
  );
}

function outputsSection({ outputs }) {
  return (
    outputs &&
    section(
      "outputs",
      "Outputs",
      "Errors are in percent of the largest expected value.",
      html("div", { class: "grid" }, outputs.map(outputCard)),
    )
  );
}

function sampleCard({ name, image, error, before, after }) {
  const changed = before && before.index !== after.index;
  const label = (side, best, tone) =>
    html(
      "p",
      { class: "clip", title: className(best) },
      html("span", { class: "faint" }, side),
      html("span", { class: tone }, best.name || `class ${best.index}`),
    );
  return html(
    "figure",
    { class: "card" },
    image ? html("img", { src: image, alt: name }) : null,
    html("h3", {}, `${percent(error)} off`),
    before && [
      label("Float ", before),
      label(`${report.precision} `, after, changed ? "bad" : null),
    ],
    html("p", { class: "faint clip", title: name }, name.split("/").pop()),
  );
}

function samplesSection({ samples, samples_seen }) {
  return (
    samples?.length > 0 &&
    section(
      "samples",
      "The samples that changed most",
      `Of ${samples_seen}, by the distance of their outputs from float. ` +
        "A changed class comes first.",
      html("div", { class: "grid" }, samples.map(sampleCard)),
    )
  );
}

function commandSection({ command }) {
  if (!command) return null;
  const text = html(
    "pre",
    {},
    command.split(" ").map((word, i) => [i > 0 && " ", html("span", {}, word)]),
  );
  const copy = () => {
    getSelection().selectAllChildren(text);
    document.execCommand("copy");
  };
  return section(
    "command",
    "To reproduce this",
    null,
    html("div", { class: "card row" }, text, html("button", { click: copy }, "Copy")),
  );
}
