// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#999933"];
const GREY = "#8793a1";
const getColour = (index) => COLOURS[index % COLOURS.length];
const getModelColour = (name) => getColour(MODELS.indexOf(name));

// Plotly reads tags and entities in every label.
const escapeText = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

function drawChart(element, traces, layout) {
  const axis = { gridcolor: "#edf0f4", zerolinecolor: GREY, automargin: true };
  Plotly.newPlot(element, traces, {
    margin: { l: 44, r: 12, t: 28, b: 36 },
    font: { family: "system-ui, sans-serif", size: 12, color: "#1d2733" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    showlegend: true,
    hoverlabel: { namelength: 40 },
    ...layout,
    xaxis: { ...axis, zeroline: false, ...layout.xaxis },
    yaxis: { ...axis, zeroline: false, ...layout.yaxis },
  }, { responsive: true, displayModeBar: false });
}

function createLine(name, color, x, y, overrides = {}) {
  // A point between two gaps has no line to show it.
  const size = y.map((_, index) => (y[index - 1] == null && y[index + 1] == null ? 7 : 0));
  const mode = size.includes(7) ? "lines+markers" : "lines";
  const marker = { size, color, opacity: 1, line: { width: 0 } };
  return { name: escapeText(name), legendgroup: name, x, y, mode, marker, line: { color, width: 1.8 }, ...overrides };
}

function createLines(data, key, overrides = () => ({})) {
  const models = data.models.filter((model) => model[key]);
  return models.map((model) => createLine(model.name, getModelColour(model.name), model.seq, model[key], overrides(model)));
}

function createBandedLines(data, key) {
  const bands = data.models.filter((model) => model[key]).map((model) => {
    const indexes = model.seq.map((_, index) => index).filter((index) => model[key][index] != null);
    const reversedIndexes = [...indexes].reverse();
    const color = getModelColour(model.name);
    return {
      x: [...indexes, ...reversedIndexes].map((index) => model.seq[index]),
      y: [...indexes.map((index) => model[`${key}_high`][index]), ...reversedIndexes.map((index) => model[`${key}_low`][index])],
      mode: "lines", fill: "toself", fillcolor: `${color}22`, line: { color: `${color}44`, width: indexes.length > 1 ? 0 : 6 },
      legendgroup: model.name, showlegend: false, hoverinfo: "skip",
    };
  });
  return [...bands, ...createLines(data, key)];
}

function createAlertMarkers(data) {
  return data.models.map((model, row) => ({
    name: escapeText(model.name), legendgroup: model.name, showlegend: false, hovertemplate: "alert at %{x:,}",
    x: model.alerts, y: model.alerts.map(() => 0.03 + 0.045 * (row % 8)), yaxis: "y2",
    mode: "markers", marker: { symbol: "triangle-up", size: 11, color: getModelColour(model.name) },
  }));
}

function createTimeLayout(data, overrides = {}) {
  const shapes = data.drifts.map(([x0, x1]) => ({
    type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, layer: "below",
    fillcolor: `${GREY}22`, line: { color: GREY, width: x0 === x1 ? 1.5 : 0 },
  }));
  return { shapes, hovermode: "x unified", xaxis: { title: { text: "event" }, range: [0, data.events], hoverformat: "," }, ...overrides };
}

const createCurves = (data, key) => data.models.filter((model) => model[key]).map((model) => createLine(model.name, getModelColour(model.name), ...model[key]));
const UNIT_RANGE = { yaxis: { range: [-0.02, 1.02] } };
const DIAGONAL = { type: "line", x0: 0, y0: 0, x1: 1, y1: 1, line: { color: GREY, width: 1, dash: "dot" } };
const createRateChart = (key) => (data) => [createLines(data, key), createTimeLayout(data, { yaxis: { tickformat: ".3~%", rangemode: "tozero" } })];

function createReliabilityLine(model) {
  const [scores, rates, customdata] = model.reliability;
  const color = getModelColour(model.name);
  const hovertemplate = "mean score %{x}, positive rate %{y}, weight %{customdata:,}";
  return createLine(model.name, color, scores, rates, { mode: "lines+markers", marker: { size: 7, color }, customdata, hovertemplate });
}

const CHARTS = {
  auc: (data) => [
    [...createBandedLines(data, "auc"), ...createAlertMarkers(data)],
    createTimeLayout(data, { yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true } }),
  ],
  gmean: (data) => [createLines(data, "gmean"), createTimeLayout(data, UNIT_RANGE)],
  recall: (data) => [createLines(data, "recall"), createTimeLayout(data, UNIT_RANGE)],
  auc_difference: (data) => [createBandedLines(data, "auc_difference"), createTimeLayout(data, { yaxis: { zeroline: true, rangemode: "tozero" } })],
  best_gmean: (data) => {
    const dotted = (model) => ({ showlegend: false, line: { color: getModelColour(model.name), width: 1, dash: "dot" } });
    return [[...createLines(data, "best_gmean"), ...createLines(data, "gmean", dotted)], createTimeLayout(data, UNIT_RANGE)];
  },
  best_threshold: (data) => [createLines(data, "best_threshold"), createTimeLayout(data)],
  incremental: (data) => [createCurves(data, "incremental"), createTimeLayout(data)],
  roc: (data) => [createCurves(data, "roc"), {
    xaxis: { title: { text: "share of negatives flagged" }, range: [-0.01, 1] },
    yaxis: { title: { text: "share of positives caught" }, range: [0, 1.02] },
    shapes: [DIAGONAL],
  }],
  flag_rate: createRateChart("flag_rate"),
  amount_recall: createRateChart("amount_recall"),
  recall_at_fpr: createRateChart("recall_at_fpr"),
  precision_at_top: createRateChart("precision_at_top"),
  calibration_error: createRateChart("calibration_error"),
  reliability: (data) => [data.models.filter((model) => model.reliability).map(createReliabilityLine), {
    xaxis: { title: { text: "mean score" }, range: [-0.01, 1.01] },
    yaxis: { title: { text: "positive rate" }, range: [-0.02, 1.02] },
    shapes: [DIAGONAL],
  }],
  classes: (data) => [
    data.classes.map((series, index) => createLine(series.name, getColour(index), series.seq, series.fraction)),
    createTimeLayout(data, { yaxis: { tickformat: ".3~%", rangemode: "tozero" } }),
  ],
  difficulty: (data) => {
    const profile = data.difficulty;
    const types = { safe: "#8fd0bb", borderline: "#f3d48a", rare: "#eaa57a", outlier: "#b5647f" };
    const areas = Object.entries(types).map(([name, color]) => createLine(name, color, profile.seq, profile[name], { stackgroup: "types", fillcolor: color }));
    return [[...areas, createLine("clusters", "#333333", profile.seq, profile.clusters, { yaxis: "y2" })], createTimeLayout(data, {
      yaxis: { tickformat: ".0%", range: [0, 1] },
      yaxis2: { overlaying: "y", side: "right", range: [0, Math.max(...profile.clusters) + 1], tickmode: "auto", tickformat: "d", nticks: 3, showgrid: false, automargin: true },
    })];
  },
};

// Only the selected source is in the page, so hundreds cost no more than one.
function showSource(index) {
  const main = document.querySelector("main");
  main.querySelectorAll(".chart").forEach((element) => Plotly.purge(element));
  main.replaceChildren(document.querySelectorAll("template")[index].content.cloneNode(true));
  const data = JSON.parse(main.querySelector("script").textContent);
  for (const element of main.querySelectorAll(".chart")) {
    // One at a time, so that the text can be read and scrolled meanwhile.
    setTimeout(() => element.isConnected && drawChart(element, ...CHARTS[element.dataset.chart](data)));
  }
}

for (const element of document.querySelectorAll(".ranks")) {
  const rows = JSON.parse(element.dataset.rows);
  const positions = rows.map((_, index) => index);
  element.style.height = `${70 + 28 * rows.length}px`;
  drawChart(element, [{
    x: rows.map((row) => row[1]), y: positions, mode: "markers", hoverinfo: "x",
    marker: { size: 10, color: rows.map((row) => getModelColour(row[0])) },
    error_x: { type: "constant", value: element.dataset.difference / 2, color: GREY },
  }], {
    showlegend: false, margin: { l: 44, r: 12, t: 4, b: 36 }, xaxis: { title: { text: "mean rank (1 is best)" } },
    yaxis: { range: [rows.length - 0.5, -0.5], tickvals: positions, ticktext: rows.map((row) => escapeText(row[0])) },
  });
}

const picker = document.getElementById("picker");
picker?.addEventListener("change", () => showSource(picker.selectedIndex));
for (const button of document.querySelectorAll("[data-source]")) {
  button.addEventListener("click", () => {
    picker.selectedIndex = button.dataset.source;
    showSource(picker.selectedIndex);
    picker.scrollIntoView();
  });
}
showSource(picker?.selectedIndex ?? 0);
