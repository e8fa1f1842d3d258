// The page of `tridic serve`: taking a file and following its progress.
import { byId, call, Failure, toast, translatePage } from "./page.js";
import { setUpRecord } from "./record.js";
import { Results } from "./results.js";
import { language, say } from "./words.js";

const POLL_MILLISECONDS = 150;
const scanLanguage = byId("scan-language").querySelector("select");
let model, results, cancelling;

function showStart(problem = "") {
  byId("start").hidden = byId("drop").hidden = false;
  byId("results").hidden = byId("working").hidden = true;
  Object.assign(byId("file-problem"), { textContent: problem, hidden: !problem });
}

function showProgress(name, text, share) {
  showStart();
  byId("drop").hidden = true;
  byId("working").hidden = false;
  byId("working-name").textContent = name;
  byId("stage").textContent = text;
  if (share === undefined) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

function dropUpload(problem) {
  const id = sessionStorage.getItem("tridic.upload");
  sessionStorage.removeItem("tridic.upload");
  cancelling?.abort();
  cancelling = new AbortController();
  if (id) call("DELETE", `uploads/${id}`).catch(() => {});
  showStart(problem);
}

async function follow(status, signal) {
  sessionStorage.setItem("tridic.upload", status.id);
  while (!["done", "failed"].includes(status.stage)) {
    showProgress(status.name, say(status.stage, status), status.total ? status.done / status.total : undefined);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (signal.aborted) return;
    status = await call("GET", `uploads/${status.id}`, null, { signal });
  }
  if (status.stage === "failed") throw new Failure(status.problem_status, status.problem);
  await results.open(status);
  if (signal.aborted) return;
  byId("start").hidden = true;
  byId("results").hidden = false;
  byId("file-name").focus();
}

async function take(files) {
  if (files.length !== 1) return files.length && toast(say("oneFile"));
  const [file] = files;
  if (file.size > model.limits.file_bytes) return toast(say("tooLarge", { size: model.limits.file_bytes / 1e6 }));
  dropUpload();
  const { signal } = cancelling;
  const form = new FormData();
  const onProgress = (share) => showProgress(file.name, say("sending"), share);
  form.append("file", file);
  onProgress(0);
  try {
    await follow(await call("POST", `uploads?lang=${scanLanguage.value}`, form, { onProgress, signal }), signal);
  } catch (failure) {
    if (!signal.aborted) dropUpload(failure.status ? say("unreadable", failure) : failure.message);
  }
}

function listenForFiles() {
  byId("file").onchange = ({ target }) => {
    take([...target.files]);
    target.value = "";
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") take([...event.dataTransfer.files]);
    });
  }
  byId("cancel").onclick = byId("another").onclick = () => {
    dropUpload();
    byId("file").focus();
  };
}

function describeModel() {
  const { dialogue, optional = [] } = model.roles;
  const columns = [dialogue, ...model.fields].filter((name) => name && !optional.includes(name)).join(", ");
  byId("model-name").textContent = model.name === "starter" ? say("starter") : model.name;
  byId("headline").textContent = say(model.profile ? `headline.${model.profile}` : dialogue ? "headlineDialogue" : "headline");
  byId("formats").textContent = say(model.profile ? `formats.${model.profile}` : model.reads_scans ? "formatsScans" : "formatsTables", { columns });
  byId("limits").textContent = say("limits", { size: model.limits.file_bytes / 1e6, rows: model.limits.file_rows });
  byId("scan-language").hidden = !model.reads_scans;
  scanLanguage.value = language;
}

async function start() {
  translatePage();
  model = await call("GET", "model");
  results = new Results(model, () => dropUpload(say("gone")));
  cancelling = new AbortController();
  describeModel();
  setUpRecord(model);
  listenForFiles();
  showStart();
  call("POST", "warm-up");
  const id = sessionStorage.getItem("tridic.upload");
  if (id) await call("GET", `uploads/${id}`).then((status) => follow(status, cancelling.signal)).catch(() => dropUpload());
}

start();
