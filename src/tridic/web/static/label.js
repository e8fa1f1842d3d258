// The page of `tridic label`: one row at a time, one key for each answer.
import { askName, byId, call, download, fill, knownName, make, stem, toast, translatePage } from "./page.js";
import { showProgress, showGuidelines, showRow } from "./label-views.js";
import { confidence, nameOf, say } from "./words.js";

const KEYS = "1234567890abcdefghijklmnopqrstuvwxyz";
const MANY_CLASSES = 12;
const MOST_SHOWN = 300;
const WORTH_SUGGESTING = 0.05;
const LOOK_AGAIN_MILLISECONDS = 5000;

let task, state, labeller;
let given = new Map(); // The labels chosen so far for the row.
let shortcuts = new Map();
let isBusy = false;

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const applies = (label) => !Object.hasOwn(task.conditions, label) || given.get(task.conditions[label][0]) === task.conditions[label][1];
const askedLabel = () => Object.keys(state.choices).find((label) => !given.has(label) && applies(label));

// A class keeps its key when others are added: its initial if that is free, else another of its letters.
function assignKeys(classes, original) {
  const keys = new Map();
  const take = (value, wanted) => {
    const key = [...wanted].find((one) => KEYS.includes(one) && ![...keys.values()].includes(one));
    if (key && !keys.has(value)) keys.set(value, key);
  };
  const anyLetter = (value) => (plain(value).match(/\b\w/g) ?? []).join("") + plain(value) + KEYS;
  const first = classes.slice(0, Math.min(original, KEYS.length));
  for (const value of first) take(value, plain(value).slice(0, 1));
  for (const value of classes.slice(0, KEYS.length)) take(value, anyLetter(value));
  return keys;
}

function showChoices() {
  const label = askedLabel();
  const classes = state.choices[label];
  const typed = byId("find").value.trim();
  const keys = assignKeys(classes, task.original_classes[label]);
  const isExact = (value) => value.toLowerCase() === typed.toLowerCase();
  const matching = classes.filter((value) => plain(value).includes(plain(typed))).sort((a, b) => isExact(b) - isExact(a));
  const button = (value, ...content) => make("button", { type: "button", onclick: () => choose(value) }, content);
  shortcuts = new Map([...keys].map(([value, key]) => [key, value]));
  fill(
    byId("choices"),
    matching.slice(0, MOST_SHOWN).map((value) => button(value, !typed && keys.has(value) && make("kbd", {}, keys.get(value).toUpperCase()), value)),
    typed && task.is_open && !classes.some(isExact) && button(typed, say("addClass", { value: typed })),
  );
  if (typed) byId("choices").firstElementChild?.classList.add("first");
  byId("finder").hidden = !task.is_open && classes.length < MANY_CLASSES;
  if (!classes.length) byId("find").focus();
}

const suggestions = () => (state.question.suggestions[askedLabel()] ?? []).filter((one, rank) => !rank || one.confidence >= WORTH_SUGGESTING);

function showStep() {
  byId("find").value = "";
  byId("prompt").textContent = nameOf(askedLabel());
  // Enter must mean the suggestion, not the button that was clicked last.
  byId("prompt").focus({ preventScroll: true });
  fill(byId("steps"), [...given].map(([label, value]) => make("li.pill", {}, `${nameOf(label)}: ${value}`)));
  const buttons = suggestions().map(({ value, confidence: share }, rank) =>
    make(
      rank ? "button" : "button.primary",
      { type: "button", onclick: () => choose(value) },
      !rank && make("kbd", {}, "Enter"),
      make("span.clipped", {}, value),
      make("small", {}, confidence(share)),
    ),
  );
  fill(byId("suggestions"), buttons.length ? buttons : make("p.muted", {}, say(state.question.is_random ? "randomRow" : "noSuggestions")));
  showChoices();
  byId("undo").disabled = !given.size && !state.progress.can_undo;
}

// The page moves on only when the server has stored the step; if that fails, the row stays.
async function step(path, body = {}, note = "") {
  if (isBusy) return;
  isBusy = true;
  try {
    state = await call("POST", path, { labeller, ...body });
  } finally {
    isBusy = false;
  }
  given = new Map();
  toast("");
  byId("saved").textContent = note;
  byId("desk").hidden = false;
  byId("asking").hidden = byId("skip").disabled = !state.question;
  byId("undo").disabled = !state.progress.can_undo;
  showRow(state);
  showProgress(state.progress, task);
  if (state.question) showStep();
  else if (state.progress.left) setTimeout(() => state.question || step("question"), LOOK_AGAIN_MILLISECONDS);
  scrollTo(0, 0);
}

function choose(value) {
  if (isBusy) return;
  const label = askedLabel();
  given.set(label, value);
  if (askedLabel()) return showStep();
  const labels = Object.fromEntries(given);
  const note = say("saved", { answer: [...given.values()].join(" · ") });
  given.delete(label);
  step("answer", { key: state.question.key, labels }, note);
}

function undo() {
  if (isBusy) return;
  if (!given.size) return state.progress.can_undo && step("undo", {}, say("undone"));
  given.delete([...given.keys()].at(-1));
  showStep();
}

const skip = () => state.question && step("answer", { key: state.question.key, labels: {} }, say("skipped"));

function onKey(event) {
  if (!state || event.target.closest("dialog") || event.altKey || event.isComposing) return;
  if (event.target === byId("find")) return event.key === "Escape" && showStep();
  // On a Czech keyboard the digits' keys type letters.
  const key = /^Digit\d$/.test(event.code) && event.key !== "/" ? event.code.at(-1) : event.key.toLowerCase();
  const actions = new Map(event.ctrlKey || event.metaKey ? [["z", undo]] : [["arrowleft", undo], ["backspace", undo], ["arrowright", skip]]);
  if (state.question && !event.ctrlKey && !event.metaKey) {
    for (const [shortcut, value] of shortcuts) actions.set(shortcut, () => choose(value));
    actions.set("/", () => byId("find").focus());
    if (!event.target.closest("button, a, summary") && suggestions().length) actions.set("enter", () => choose(suggestions()[0].value));
  }
  if (!actions.has(key)) return;
  event.preventDefault();
  // A key held a little too long must not answer rows that nobody has seen.
  if (!event.repeat) actions.get(key)();
}

async function signIn(name) {
  if (!name) return;
  labeller = byId("who").textContent = name;
  byId("who").title = say("signedAs", { name });
  await step("question");
}

async function start() {
  translatePage();
  task = await call("GET", "task");
  byId("task-name").textContent = task.name;
  byId("find").placeholder = byId("find").ariaLabel = say(task.is_open ? "findOrAddClass" : "findClass");
  showGuidelines(task.guidelines);
  byId("find").oninput = showChoices;
  byId("finder").onsubmit = (event) => {
    event.preventDefault();
    byId("choices").querySelector(".first")?.click();
  };
  byId("undo").onclick = undo;
  byId("skip").onclick = skip;
  byId("who").onclick = async () => signIn(await askName(true));
  byId("export").onclick = ({ target }) => download(target, "export", `${stem(task.name)}-labels.xlsx`);
  byId("export-own").onclick = ({ target }) => download(target, `export?${new URLSearchParams({ labeller })}`, `${stem(task.name)}-${labeller}.xlsx`);
  addEventListener("keydown", onKey);
  await signIn(knownName() ?? (await askName(false)));
}

start();
