// The page of `tridic serve`: taking a file, following its progress, and giving it back.
import { allSaved, byId, call, download, field, make, openDialog, stem, toast, translatePage } from "./page.js";
import { askHowToRead, columnsChosenBefore } from "./reading.js";
import { setUpRecord } from "./record.js";
import { Results } from "./results.js";
import { setUpTasks } from "./tasks.js";
import { setUpTeaching } from "./teach.js";
import { say } from "./words.js";

const POLL_MILLISECONDS = 150;
let model, results, cancelling, refreshRecord;
let opened, refused; // The open file and the last that failed: each with how it was to be read, and what came of it.

const inAddress = () => new URLSearchParams(location.hash.slice(1));
const forget = (status) => status && call("DELETE", `uploads/${status.id}`).catch(() => {});

function showPart(part) {
  for (const id of ["start", "results"]) byId(id).hidden = id !== part;
  byId("reread").hidden = !opened || opened.status.id !== results.status?.id;
  if (part === "start") refreshRecord();
}

function showProblem(text, mayRetry = false) {
  byId("problem-text").textContent = text;
  byId("file-problem").hidden = !text;
  byId("retry").hidden = !mayRetry;
}

function showProgress(name, text, share) {
  byId("working").hidden = !name;
  byId("working-name").textContent = name;
  byId("stage").textContent = text;
  if (share === undefined) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

async function follow(status, signal) {
  signal.onabort = () => forget(status);
  while (!["done", "failed"].includes(status.stage)) {
    showProgress(status.name, say(status.stage, status), status.total ? status.done / status.total : undefined);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    signal.throwIfAborted();
    status = await call("GET", `uploads/${status.id}`, null, { signal });
  }
  signal.onabort = null;
  return status;
}

async function open(status, kept) {
  await results.open(status, kept);
  byId("download-feed").hidden = !status.is_feed;
  showPart("results");
  byId("file-name").focus();
}

// The open file stays until the new one has been read.
async function send(file, query = []) {
  cancelling?.abort();
  const { signal } = (cancelling = new AbortController());
  const form = new FormData();
  const onProgress = (share) => showProgress(file.name, say("sending"), share);
  form.append("file", file);
  showProblem("");
  onProgress(0);
  scrollTo(0, 0);
  try {
    await allSaved();
    const status = await follow(await call("POST", `uploads?${new URLSearchParams(query)}`, form, { onProgress, signal }), signal);
    const chosen = !query.length && columnsChosenBefore(status);
    if (chosen) return await forget(status).then(() => send(file, chosen));
    if (status.stage === "failed") {
      forget(status);
      refused = { file, query, status };
      return showProblem(say(status.problem_status >= 500 ? "failed" : "unreadable", { detail: status.problem }), status.problem_status === 422);
    }
    forget(results.status);
    opened = { file, query, status };
    if (!inAddress().has("file")) history.pushState(null, "", `#file=${status.id}`);
    await open(status);
  } catch (failure) {
    if (!signal.aborted) showProblem(failure.message);
  } finally {
    if (cancelling.signal === signal) showProgress("");
  }
}

function take(files) {
  if (files.length !== 1) return files.length && toast(say("oneFile"));
  if (files[0].size > model.limits.file_bytes) return toast(say("tooLarge", { size: model.limits.file_bytes / 1e6 }));
  send(files[0]);
}

function giveToDialog(files) {
  const input = document.querySelector("dialog input[type=file]");
  if (input && files.length === 1) Object.assign(input, { files }).dispatchEvent(new Event("change"));
}

async function readDifferently(sent) {
  const query = await askHowToRead(model, sent.status, sent.query);
  if (query) send(sent.file, query);
}

// The address names the open file, so Back leads to the start, and Forward or a reload to the file.
async function followAddress() {
  await allSaved();
  const kept = inAddress();
  showProblem("");
  if (!kept.has("file")) return showPart("start");
  try {
    const status = await call("GET", `uploads/${encodeURIComponent(kept.get("file"))}`);
    if (status.stage === "done") return await open(status, kept);
    cancelling = new AbortController();
    const finished = await follow(status, cancelling.signal).finally(() => showProgress(""));
    await (finished.problem ? onGone(new Error(finished.problem)) : open(finished));
  } catch (failure) {
    onGone(cancelling?.signal.aborted ? new Error() : failure);
  }
}

function onGone(failure) {
  history.replaceState(null, "", location.pathname);
  showPart("start");
  showProblem(failure && failure.status !== 404 ? failure.message : say("gone"));
}

function downloadFeed() {
  const saved = localStorage.getItem("tridic.category") ?? model.category_pattern;
  const pattern = make("input", { required: true, maxLength: 500, value: saved });
  const submit = () => {
    localStorage.setItem("tridic.category", pattern.value);
    return download(null, `${results.path}/feed?${new URLSearchParams({ category: pattern.value })}`, `${stem(results.status.name)}-tridic.xml`);
  };
  const content = [make("p.muted", {}, say("feedWhy")), !model.choices.category && [field(say("feedPattern"), pattern), make("p.muted.small", {}, say("feedPatternWhy"))]];
  openDialog(say("downloadFeed"), content, { wide: true, actions: [["ok", say("downloadFeed")]], submit });
}

function listen() {
  byId("file").onchange = ({ target }) => {
    take([...target.files]);
    target.value = "";
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault(); // Else the browser would leave the page for the file.
      if (document.querySelector("dialog")) return type === "drop" && giveToDialog(event.dataTransfer.files);
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") take([...event.dataTransfer.files]);
    });
  }
  addEventListener("popstate", followAddress);
  byId("cancel").onclick = () => cancelling.abort();
  byId("retry").onclick = () => readDifferently(refused);
  byId("reread").onclick = () => readDifferently(opened);
  byId("dismiss").onclick = () => showProblem("");
  byId("another").onclick = async () => {
    history.pushState(null, "", location.pathname);
    await followAddress();
    byId("file").focus();
  };
  byId("download-feed").onclick = downloadFeed;
  byId("download").onclick = ({ target }) => download(target, `${results.path}/download`, `${stem(results.status.name)}-tridic.xlsx`).catch(results.onFailure);
  byId("corrections").onclick = ({ target }) => download(target, "corrections", "corrections.xlsx");
}

function describeModel() {
  const { dialogue, optional = [] } = model.roles;
  const columns = model.fields.filter((name) => !optional.includes(name)).join(", ");
  byId("model-name").textContent = model.name === "starter" ? say("starter") : model.name;
  byId("headline").textContent = say(model.profile ? `headline.${model.profile}` : dialogue ? "headlineDialogue" : "headline");
  byId("formats").textContent = say(model.profile ? `formats.${model.profile}` : model.reads_scans && dialogue ? "formatsScans" : "formatsTables", { columns });
  byId("limits").textContent = say("limits", { size: model.limits.file_bytes / 1e6, rows: model.limits.file_rows });
}

async function start() {
  translatePage();
  model = await call("GET", "model");
  results = new Results(model, onGone);
  describeModel();
  refreshRecord = setUpRecord(model);
  listen();
  call("POST", "warm-up");
  const onTaught = async () => {
    Object.assign(model, await call("GET", "model"));
    await (byId("results").hidden ? refreshRecord() : results.reload());
  };
  await Promise.all([followAddress(), setUpTasks(), setUpTeaching(onTaught)]);
}

start();
