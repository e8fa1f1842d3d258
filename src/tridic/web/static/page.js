// What both pages need: building elements, dialogs, and calling the server.
import { language, say } from "./words.js";

const SLOW_MILLISECONDS = 700;
const SAVE_TIMEOUT_MILLISECONDS = 20000;

export const byId = (id) => document.getElementById(id);

// Strings only ever become text nodes, so users' text cannot become markup.
export function make(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  fill(element, ...children);
  return Object.assign(element, properties);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter(Boolean));
}

export const button = (kind, onclick, ...content) => make(kind ? `button.${kind}` : "button", { type: "button", onclick }, content);
export const field = (caption, control) => make("label.field", {}, make("span", {}, caption), control);

export function translatePage() {
  document.documentElement.lang = language;
  for (const element of document.querySelectorAll("[data-text]")) element.textContent = say(element.dataset.text);
  Object.assign(byId("language"), { textContent: say("otherLanguage"), lang: language === "cs" ? "en" : "cs" });
  byId("language").onclick = () => {
    localStorage.setItem("tridic.language", byId("language").lang);
    location.reload();
  };
}

export class Failure extends Error {
  constructor(status, detail) {
    super(status ? say("failed", { detail }) : say("offline"));
    Object.assign(this, { name: "Failure", status, detail });
  }
}

let toastTimer;
export function toast(message) {
  Object.assign(byId("toast"), { textContent: message, hidden: !message });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 15000);
}
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Failure)) return;
  event.preventDefault();
  toast(event.reason.message);
});

// Resolves to the value of the button that closed it, or to "" if it was dismissed.
// `submit` may do slow work first; if that fails, the dialog stays and says why.
export function openDialog(title, content, { actions = [["ok", say("carryOn")]], mayCancel = true, wide = false, submit } = {}) {
  const buttons = actions.map(([value, text], place) => make(place === actions.length - 1 ? "button.primary" : "button", { value }, text));
  const cancel = mayCancel && button("", () => dialog.close(), say("cancel"));
  const [problem, waiting] = [make("p.problem", { role: "alert", hidden: true }), make("progress", { hidden: true, ariaLabel: say("working") })];
  // Enter presses a form's first button, so the main one comes first and is only drawn last.
  const form = make("form", { method: "dialog" }, make("h2", {}, title), content, problem, waiting, make("div.actions", {}, buttons.toReversed(), cancel));
  const dialog = document.body.appendChild(make(wide ? "dialog.wide" : "dialog", { ariaLabel: title }, form));
  if (submit) {
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (!waiting.hidden) return;
      [problem.hidden, waiting.hidden] = [true, false];
      try {
        await submit(event.submitter?.value);
        dialog.close(event.submitter?.value ?? "ok");
      } catch (failure) {
        Object.assign(problem, { textContent: failure.message, hidden: false }).scrollIntoView();
      }
      waiting.hidden = true;
    };
  }
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (!dialog.returnValue && !mayCancel) return dialog.showModal();
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

// Resolves to what was typed, or to null if the dialog was dismissed.
async function ask(title, why, input, mayCancel) {
  const typed = make("input", { required: true, ariaLabel: title, ...input });
  const closed = openDialog(title, [make("p.muted", {}, why), typed], { mayCancel });
  typed.select();
  return (await closed) ? typed.value.trim() : null;
}

// Each tab keeps its own name, so that changing it in one does not sign another's answers.
export const knownName = () => sessionStorage.getItem("tridic.name") ?? localStorage.getItem("tridic.name");

export async function askName(mayCancel) {
  const input = { maxLength: 80, pattern: ".*\\S.*", autocomplete: "name", value: knownName() ?? "" };
  const name = await ask(say("yourName"), say("yourNameWhy"), input, mayCancel);
  if (name) for (const storage of [sessionStorage, localStorage]) storage.setItem("tridic.name", name);
  return name;
}

let tokenDialog = null;
async function askToken() {
  const why = say(localStorage.getItem("tridic.token") ? "tokenWrong" : "tokenWhy");
  tokenDialog ??= ask(say("token"), why, { type: "password", pattern: "\\s*[!-~]+\\s*" }, false);
  localStorage.setItem("tridic.token", await tokenDialog);
  tokenDialog = null;
}

// XMLHttpRequest, because fetch tells nothing of an upload's progress.
function send(method, path, body, { onProgress, signal, timeout = 0 }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const token = localStorage.getItem("tridic.token");
    const isJson = body && !(body instanceof FormData);
    request.open(method, `v1/${path}`);
    Object.assign(request, { responseType: "blob", timeout });
    request.setRequestHeader("Accept-Language", language);
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    if (isJson) request.setRequestHeader("Content-Type", "application/json");
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    signal?.addEventListener("abort", () => request.abort());
    request.onload = () => resolve(request);
    request.onerror = request.onabort = request.ontimeout = () => reject(new Failure(0));
    request.send(isJson ? JSON.stringify(body) : body);
  });
}

// Resolves to the answer's JSON, or to a Blob for any other kind of answer.
export async function call(method, path, body, options = {}) {
  let answer;
  while ((answer = await send(method, path, body, options)).status === 401) await askToken();
  const isJson = answer.response?.type === "application/json" && answer.response.size;
  const content = isJson ? JSON.parse(await answer.response.text()) : answer.response;
  if (answer.status >= 400) throw new Failure(answer.status, content?.detail ?? `HTTP ${answer.status}`);
  return content;
}

// Work that must reach the server is done in order. While any is left, the page says so and asks before it closes.
let unsaved = 0;
let queue = Promise.resolve();
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

export function inTurn(work) {
  unsaved += 1;
  const slow = setTimeout(() => (byId("saving").hidden = Boolean(document.querySelector("dialog"))), SLOW_MILLISECONDS);
  const done = queue.then(work).finally(() => {
    clearTimeout(slow);
    if (!--unsaved) byId("saving").hidden = true;
  });
  queue = done.catch(() => {});
  return done;
}
export const allSaved = () => queue;

// The server acts once on a repeated save, so one whose answer was lost is simply sent again.
export function save(method, path, body) {
  const once = () => call(method, path, body, { timeout: SAVE_TIMEOUT_MILLISECONDS });
  return once().catch((failure) => (failure.status ? Promise.reject(failure) : once()));
}

export const uniqueName = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

// The button stays enabled meanwhile: a disabled one would lose the keyboard's focus.
export async function download(pressed, path, name) {
  if (pressed?.ariaBusy) return;
  if (pressed) pressed.ariaBusy = "true";
  try {
    await allSaved();
    const link = make("a", { href: URL.createObjectURL(await call("GET", path)), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  } finally {
    if (pressed) pressed.ariaBusy = null;
  }
}

// Wraps `load` so that `show` gets only the answer to the latest call, whatever order the answers come in.
export function latestOnly(load, show) {
  let calls = 0;
  return async (...values) => {
    const mine = ++calls;
    const loaded = await load(...values);
    if (mine === calls) show(loaded, ...values);
  };
}

export const stem = (fileName) => fileName.replace(/\.\w+(\.gz)?$/, "");
