// Builds the page from its data. A section with nothing to show is left out.

const report = JSON.parse(document.getElementById("data").textContent);
report.layers.forEach((layer, i) => (layer.position = i + 1));

const SECTIONS = [
  verdictSection,
  findingsSection,
  outputsSection,
  detectionsSection,
  searchSection,
  networkSection,
  layersSection,
  rangesSection,
  samplesSection,
  commandSection,
];

filled(document.querySelector("main"), {}, [
  html("header", {}, html("p", { class: "faint" }, report.subtitle), html("h1", {}, report.title)),
  SECTIONS.map((make) => make(report)),
]);
if (report.layers.length > 0) {
  selection.set(report.findings.find((finding) => finding.layer != null)?.layer ?? 0);
}
