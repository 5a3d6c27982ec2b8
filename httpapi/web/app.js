import { $, count, drawChart, drawReport, element, fillTable, gibibytes, setNote } from "./view.js";

let shown = { id: null, watching: new AbortController() };
let listed = "";

// api returns a successful reply, or one with an x, and throws the detail of any other.
async function api(path, { headers = {}, ...init } = {}) {
  const token = sessionStorage.getItem("token");
  if (token) headers.Authorization = `Bearer ${token}`;
  const reply = await fetch(path, { ...init, headers });
  if (reply.status === 401) {
    $("login").hidden = false;
    $("login-note").textContent = token ? "The server does not know that token." : "";
  }
  if (reply.ok || reply.status === 422) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${reply.status}.`);
}

// guarded makes a listener that shows its errors.
const guarded = (action) => async (event) => {
  event?.preventDefault();
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") setNote("error", error.message);
  }
};

function setStatus(text, className = "") {
  Object.assign($("status"), { textContent: text, className });
}

function startView(title, id) {
  shown.watching.abort();
  shown = { id, watching: new AbortController() };
  $("title").textContent = title;
  for (const part of ["error", "advice", "figures", "pattern", "report", "downloads", "cancel"]) $(part).hidden = true;
  $("warnings").replaceChildren();
}

// events reads a stream of server-sent events. EventSource could not send the token.
async function* events(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const blocks = (rest + piece.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const [, name, data] = block.match(/^event: (.*)\ndata: (.*)$/m) ?? [];
      if (name) yield [name, JSON.parse(data)];
    }
  }
}

async function showJob(job, name = `Job ${job.id.slice(0, 8)}`) {
  startView(`${name}: ${count(job.rows)} rows, ${count(job.nnz)} entries`, job.id);
  const { signal } = shown.watching;
  const curves = new Map();
  let frame = 0;
  drawChart([]);
  $("figures").hidden = false;
  if (job.picture) {
    const picture = await (await api(`v1/jobs/${job.id}/picture`, { signal })).blob();
    URL.revokeObjectURL($("picture").src);
    $("picture").src = URL.createObjectURL(picture);
    $("pattern").hidden = false;
  }
  for await (const [event, data] of events(await api(`v1/jobs/${job.id}/events`, { signal }))) {
    if (signal.aborted) return;
    cancelAnimationFrame(frame);
    $("cancel").hidden = event === "done";
    if (event === "state") {
      setStatus(data.state === "queued" ? "Waiting in the queue" : "Setting up");
    } else if (event === "progress") {
      const key = `${data.column} ${data.attempt}`;
      if (!curves.has(key)) curves.set(key, []);
      curves.get(key).push([data.iteration, data.relative_residual]);
      setStatus(`Iteration ${count(data.iteration)}, residual ${data.relative_residual.toExponential(1)}`);
      frame = requestAnimationFrame(() => drawChart([...curves.values()]));
    } else if (event === "done") {
      setStatus(data.state === "cancelled" ? "Cancelled" : "Failed", data.state);
      setNote("error", ["not_converged", "cancelled"].includes(data.error?.code) ? "" : data.error?.detail);
      $("downloads").hidden = !data.report;
      if (data.report) drawReport(data.report);
      return refresh();
    }
  }
  throw new Error("The server went away. The job goes on when it is back.");
}

async function solve() {
  const file = $("matrix").files[0];
  const name = file?.name ?? `${$("gallery").value} ${$("width").value}`;
  const form = new FormData();
  form.append("matrix", file ?? `gallery:${$("gallery").value}:${$("width").value}`);
  for (const part of ["rhs", "coordinates"]) if ($(part).files[0]) form.append(part, $(part).files[0]);
  if ($("options").value.trim()) form.append("options", $("options").value);
  const query = new URLSearchParams({ picture: true, rtol: $("rtol").value });
  if ($("base").value) query.set("index_base", $("base").value);
  startView(name, null);
  setStatus("Uploading");
  $("solve").disabled = true;
  let job;
  try {
    job = await (await api(`v1/solve?${query}`, { method: "POST", headers: { Prefer: "respond-async" }, body: form })).json();
  } finally {
    $("solve").disabled = false;
    if (!job) setStatus("Not accepted", "failed");
  }
  refresh();
  await showJob(job, name);
}

// npyOf and mtxOf write the best x of a solve that did not converge, which comes only as JSON.
function npyOf(columns) {
  const shape = columns.length > 1 ? `${columns[0].length}, ${columns.length}` : `${columns[0].length},`;
  const header = `{'descr': '<f8', 'fortran_order': True, 'shape': (${shape}), }`.padEnd(117) + "\n";
  return [Uint8Array.of(0x93), "NUMPY", Uint8Array.of(1, 0, header.length, 0), header, ...columns.map((c) => Float64Array.from(c))];
}

function mtxOf(columns) {
  return [`%%MatrixMarket matrix array real general\n${columns[0].length} ${columns.length}\n`, ...columns.map((c) => c.join("\n") + "\n")];
}

async function download(type, extension, write) {
  const reply = await api(`v1/jobs/${shown.id}/solution`, { headers: { Accept: type } });
  let content;
  if (reply.ok) {
    content = await reply.blob();
  } else {
    const { x } = await reply.json();
    content = new Blob(write(Array.isArray(x[0]) ? x : [x]), { type });
  }
  const link = element("a");
  Object.assign(link, { href: URL.createObjectURL(content), download: `${reply.ok ? "x" : "x-not-converged"}.${extension}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function button(text, action) {
  const node = element("button", text);
  node.addEventListener("click", guarded(action));
  return node;
}

async function removeJob(id) {
  const reply = await api(`v1/jobs/${id}`, { method: "DELETE" });
  if (reply.status === 204 && id === shown.id) $("downloads").hidden = true;
  await refresh();
}

async function refresh() {
  const get = async (path) => (await api(path)).json();
  try {
    if (!$("gallery").length) $("gallery").replaceChildren(...(await get("v1/gallery")).systems.map((name) => element("option", name)));
    const [{ devices }, { jobs }] = await Promise.all([get("v1/devices"), get("v1/jobs?limit=20")]);
    $("login").hidden = true;
    $("devices").deleteCaption();
    fillTable("devices", ["Name", "Model", "Free GiB", "State"], devices.map((d) => [
      d.name, d.model, `${gibibytes(d.free_bytes)} of ${gibibytes(d.total_bytes)}`,
      Object.assign(element("span", d.state, d.state), { title: d.failed ?? "" }),
    ]));
    if (JSON.stringify(jobs) === listed) return; // redrawing would take the focus away
    listed = JSON.stringify(jobs);
    fillTable("jobs", ["Job", "Started", "Rows", "State", "", ""], jobs.map((j) => [
      j.id.slice(0, 8), new Date(j.created).toLocaleString(), j.rows, element("span", j.state, j.state),
      button("Show", () => showJob(j)), button(j.finished ? "Remove" : "Cancel", () => removeJob(j.id)),
    ]));
  } catch {
    $("devices").replaceChildren(element("caption", $("login").hidden ? "The server does not answer." : "Needs the token."));
  }
}

const invitation = $("matrix-name").textContent;

// nameMatrix shows the file or the gallery's system, never both.
function nameMatrix() {
  const file = $("matrix").files[0];
  $("matrix-name").textContent = file?.name ?? invitation;
  $("gallery").selectedIndex = file ? -1 : Math.max(0, $("gallery").selectedIndex);
}

$("system").addEventListener("submit", guarded(solve));
$("matrix").addEventListener("change", nameMatrix);
$("gallery").addEventListener("input", () => {
  $("matrix").value = "";
  nameMatrix();
});
$("cancel").addEventListener("click", guarded(() => removeJob(shown.id)));
$("download-npy").addEventListener("click", guarded(() => download("application/x-npy", "npy", npyOf)));
$("download-mtx").addEventListener("click", guarded(() => download("text/x-matrix-market", "mtx", mtxOf)));
$("login").addEventListener("submit", guarded(() => {
  sessionStorage.setItem("token", $("token").value.trim());
  return refresh();
}));
// A matrix may be dropped anywhere but on the other file fields.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (event.target.type === "file" && event.target !== $("matrix")) return;
    event.preventDefault();
    $("drop").classList.toggle("over", type === "dragover");
    if (type === "drop" && event.dataTransfer.files.length) {
      $("matrix").files = event.dataTransfer.files;
      nameMatrix();
    }
  });
}

refresh();
setInterval(() => document.hidden || !$("login").hidden || refresh(), 2000);
