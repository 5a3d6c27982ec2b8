// Drawing. Text from users and from the server only ever goes into text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function setNote(id, text) {
  $(id).textContent = text ?? "";
  $(id).hidden = !text;
}

export const count = (n) => n.toLocaleString("en-US");
export const gibibytes = (n) => (n / 2 ** 30).toFixed(1);
export const duration = (s) => (s < 1 ? `${(1000 * s).toPrecision(3)} ms` : `${s.toFixed(2)} s`);

// fillTable takes cells that are text, numbers or nodes.
export function fillTable(id, headings, rows) {
  const line = (tag, cells) => {
    const tr = element("tr");
    cells.forEach((value, k) => {
      const cell = element(tag, "", typeof rows[0]?.[k] === "number" ? "number" : "");
      cell.append(typeof value === "number" ? count(value) : value);
      tr.append(cell);
    });
    return tr;
  };
  const lines = rows.length ? [line("th", headings), ...rows.map((cells) => line("td", cells))] : [line("td", ["None"])];
  $(id).replaceChildren(...($(id).caption ? [$(id).caption] : []), ...lines);
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS($("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// drawChart plots curves of [iteration, residual] on a logarithmic axis.
export function drawChart(curves) {
  const [left, right, top, bottom] = [44, 508, 8, 234];
  const decade = (r) => Math.min(30, Math.log10(Math.max(r, 1e-18)));
  let [low, high, last] = [-8, 0, 10];
  for (const [iteration, residual] of curves.flat()) {
    low = Math.min(low, Math.floor(decade(residual)));
    high = Math.max(high, Math.ceil(decade(residual)));
    last = Math.max(last, iteration);
  }
  const x = (iteration) => left + ((right - left) * iteration) / last;
  const y = (d) => top + ((bottom - top) * (high - d)) / (high - low);
  const nodes = [];
  for (let d = high; d >= low; d -= Math.ceil((high - low) / 8)) {
    nodes.push(shape("line", { x1: left, x2: right, y1: y(d), y2: y(d) }));
    nodes.push(shape("text", { x: left - 6, y: y(d) + 4, "text-anchor": "end" }, d ? `1e${d}` : "1"));
  }
  const unit = 10 ** Math.floor(Math.log10(last / 8));
  const step = [1, 2, 5, 10].map((f) => f * unit).find((s) => last / s <= 8);
  for (let iteration = 0; iteration <= last; iteration += step) {
    nodes.push(shape("text", { x: x(iteration), y: bottom + 18, "text-anchor": "middle" }, iteration));
  }
  for (const curve of curves) {
    nodes.push(shape("polyline", { points: curve.map(([i, r]) => `${x(i).toFixed(1)},${y(decade(r)).toFixed(1)}`).join(" ") }));
  }
  $("chart").replaceChildren(...nodes);
}

export function drawReport(report) {
  const outcome = report.status === "converged" ? "Converged" : `Not converged (${report.status.replace("_", " ")})`;
  const devices = [...new Set(report.partitions.map((p) => p.device))].join(", ");
  $("status").textContent =
    `${outcome}: ${count(report.iterations)} iteration${report.iterations === 1 ? "" : "s"}, residual ${report.relative_residual.toExponential(1)}, ` +
    `setup ${duration(report.seconds.setup)}, solve ${duration(report.seconds.solve)} on ${devices}`;
  setNote("advice", report.advice);
  $("warnings").replaceChildren(...report.warnings.map((text) => element("li", text)));
  $("levels").caption.textContent = `Levels (operator complexity ${report.operator_complexity.toFixed(2)})`;
  $("levels").hidden = !report.levels.length;
  fillTable("levels", ["Level", "Rows", "Entries"], report.levels.map((l, k) => [k, l.rows, l.nnz]));
  fillTable("attempts", ["Method", "Why", "Outcome", "Iterations"],
    report.attempts.map((a) => [a.method, a.why, element("span", a.status.replace("_", " "), a.status), a.iterations]));
  $("report").hidden = false;
  drawChart([report.history.map((residual, iteration) => [iteration, residual])]);
}
