// What both pages need: building elements, calling the server, asking for a name or a token.
import { language, say } from "./words.js";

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
  element.replaceChildren(...children.flat(2).filter(Boolean));
}

export function translatePage() {
  document.documentElement.lang = language;
  for (const element of document.querySelectorAll("[data-text]")) element.textContent = say(element.dataset.text);
  byId("language").textContent = say("otherLanguage");
  byId("language").onclick = () => {
    localStorage.setItem("tridic.language", language === "cs" ? "en" : "cs");
    location.reload();
  };
}

export class Failure extends Error {
  constructor(status, detail) {
    super(status ? say("failed", { detail }) : say("offline"));
    Object.assign(this, { status, detail });
  }
}

let toastTimer;
export function toast(message) {
  Object.assign(byId("toast"), { textContent: message, hidden: !message });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 10000);
}
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Failure)) return;
  event.preventDefault();
  toast(event.reason.message);
});

// Resolves to what was typed, or to null if the dialog was dismissed.
function ask(title, why, input, mayCancel) {
  const cancel = mayCancel && make("button", { type: "button", onclick: () => dialog.close() }, say("cancel"));
  const field = make("input", { required: true, ariaLabel: title, ...input });
  const buttons = make("div.actions", {}, cancel, make("button.primary", { value: "ok" }, say("carryOn")));
  const form = make("form", { method: "dialog" }, make("h2", {}, title), make("p.muted", {}, why), field, buttons);
  const dialog = document.body.appendChild(make("dialog", { ariaLabel: title }, form));
  dialog.showModal();
  field.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (!dialog.returnValue && !mayCancel) return dialog.showModal();
      dialog.remove();
      resolve(dialog.returnValue ? field.value.trim() : null);
    };
  });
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
function send(method, path, body, { onProgress, signal }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const token = localStorage.getItem("tridic.token");
    const isJson = body && !(body instanceof FormData);
    request.open(method, `v1/${path}`);
    request.responseType = "blob";
    request.setRequestHeader("Accept-Language", language);
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    if (isJson) request.setRequestHeader("Content-Type", "application/json");
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    signal?.addEventListener("abort", () => request.abort());
    request.onload = () => resolve(request);
    request.onerror = request.onabort = () => reject(new Failure(0));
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

export async function download(button, path, name) {
  button.disabled = true;
  try {
    const link = make("a", { href: URL.createObjectURL(await call("GET", path)), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  } finally {
    button.disabled = false;
  }
}

// Wraps `load` so that `show` gets only the answer to the latest call, whatever order the answers come in.
export function latestOnly(load, show) {
  let calls = 0;
  return async () => {
    const mine = ++calls;
    const loaded = await load();
    if (mine === calls) show(loaded);
  };
}

export const stem = (fileName) => fileName.replace(/\.\w+(\.gz)?$/, "");
