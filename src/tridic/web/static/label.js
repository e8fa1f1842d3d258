// The page of `tridic label`: one row at a time, one key for each answer.
import { assignKeys, findClasses, keyOf, TAG_JOINT, tagsOf } from "./classes.js";
import { showFinished, showGuidelines, showProgress, showRow } from "./label-views.js";
import { askName, button, byId, call, download, fill, inTurn, knownName, make, openDialog, save, stem, toast, translatePage } from "./page.js";
import { confidence, nameOf, say } from "./words.js";

const MANY_CLASSES = 12;
const LOOK_AGAIN_MILLISECONDS = 5000;

let task, state, labeller, waiting;
let given = new Map(); // The labels chosen so far for the row.
let ticked = new Set(); // The tags chosen so far for the label.
let shortcuts = new Map();
let stepsBack = 0; // How many of one's own answers back the row is. Looking changes nothing.
let isBusy = false;
let hasFinished = false; // Though skipped rows are left.

const isAsking = () => Boolean(state.question) && !hasFinished;
const known = () => ({ ...state.question.given, ...Object.fromEntries(given) });
const applies = (label) => !Object.hasOwn(task.conditions, label) || known()[task.conditions[label][0]] === task.conditions[label][1];
const askedLabel = () => Object.keys(state.choices).find((label) => !Object.hasOwn(known(), label) && applies(label));
const takesTags = () => task.tags.includes(askedLabel());
const suggestions = () => state.question.suggestions[askedLabel()] ?? [];
const usualAnswer = () => state.question.defaults[askedLabel()];

// The second click of a double click would answer the next row unseen.
const answerButton = (kind, value, ...content) =>
  Object.assign(button(kind, (event) => event.detail > 1 || choose(value), content), takesTags() ? { ariaPressed: ticked.has(value) } : {});

function showChoices() {
  const label = askedLabel();
  const classes = [...new Set([...state.choices[label], ...ticked])];
  const typed = byId("find").value.trim();
  const keys = assignKeys(classes, task.original_classes[label]);
  const { found, best, isExact } = findClasses(classes, typed);
  shortcuts = new Map([...keys].map(([value, key]) => [key, value]));
  fill(
    byId("choices"),
    found.map((value) => answerButton(value === best ? "first" : "", value, !typed && keys.has(value) && make("kbd", {}, keys.get(value).toUpperCase()), value)),
    typed && task.is_open && !isExact && answerButton(best ? "" : "first", typed, say("addClass", { value: typed })),
  );
  byId("finder").hidden = !task.is_open && classes.length < MANY_CLASSES;
}

function showSuggestions() {
  const { is_random, answered } = state.question;
  const enter = make("kbd", {}, "Enter");
  const suggested = suggestions().map(({ value, confidence: share }) => {
    const isUsual = value === usualAnswer() && !takesTags();
    return answerButton(isUsual ? "primary" : "", value, isUsual && enter, make("span", {}, value), make("small", {}, confidence(share)));
  });
  const done = takesTags() && button("primary", () => give([...ticked].join(TAG_JOINT)), enter, ticked.size ? [...ticked].join(TAG_JOINT) : say("noTags"));
  const earlier = answered && say("answeredBefore", { answer: Object.values(answered).filter(Boolean).join(" · ") || "—" });
  fill(byId("suggestions"), done, suggested);
  byId("hint").textContent = earlier || say(is_random ? "randomRow" : usualAnswer() ? "likelyAnswer" : suggested.length ? "hardRow" : "noSuggestions");
}

// Someone who is typing names stays in the field: outside it, the next name's letters would each answer a row.
function showStep(keepTyping) {
  if (!keepTyping) byId("find").value = "";
  byId("prompt").textContent = nameOf(askedLabel());
  fill(byId("steps"), Object.entries(known()).map(([label, value]) => make("li.pill", {}, `${nameOf(label)}: ${value || "—"}`)));
  showSuggestions();
  showChoices();
  // Enter must mean the suggestion, not the button that was clicked last.
  byId((keepTyping && task.is_open) || !state.choices[askedLabel()].length ? "find" : "prompt").focus({ preventScroll: true });
  byId("undo").disabled = !given.size && stepsBack >= state.progress.answers;
}

function show(note, keepTyping) {
  clearTimeout(waiting);
  given = new Map();
  ticked = new Set(state.question && takesTags() ? tagsOf(state.question.answered?.[askedLabel()]) : []);
  byId("saved").textContent = note;
  byId("desk").hidden = false;
  byId("asking").hidden = byId("skip").disabled = !isAsking();
  byId("skip-text").textContent = say(stepsBack ? "forward" : "skip");
  byId("withdraw").hidden = stepsBack !== 1;
  byId("undo").disabled = !state.progress.answers;
  showProgress(state.progress, task);
  scrollTo(0, 0);
  if (!state.question && state.progress.left) lookAgainSoon();
  if (!isAsking()) return showFinished(state, toggleFinished);
  showRow(state.question, task, toggleFinished);
  showStep(keepTyping);
}

function toggleFinished() {
  hasFinished = !hasFinished;
  show("");
}

function lookAgainSoon() {
  waiting = setTimeout(() => step("question").catch(lookAgainSoon), LOOK_AGAIN_MILLISECONDS);
}

// The page moves on only when the server has stored the step; if that fails, the row stays.
async function step(path, body = {}, note = "") {
  if (isBusy) return;
  const keepTyping = document.activeElement === byId("find");
  isBusy = true;
  try {
    state = await inTurn(() => save("POST", path, { labeller, ...body }));
  } finally {
    isBusy = false;
  }
  stepsBack = body.back ?? 0;
  toast("");
  show(note, keepTyping);
}

function choose(value) {
  if (isBusy) return;
  byId("find").value = ""; // Now, so that what is typed during the save is kept whole.
  if (!takesTags()) return give(value);
  if (!ticked.delete(value)) ticked.add(value);
  showStep(document.activeElement === byId("find"));
}

async function give(value) {
  if (isBusy) return;
  const label = askedLabel();
  given.set(label, value);
  if (askedLabel()) {
    ticked = new Set();
    scrollTo(0, 0);
    return showStep(document.activeElement === byId("find"));
  }
  const reply = { key: state.question.key, labels: Object.fromEntries(given) };
  const note = say("saved", { answer: [...given.values()].join(" · ") });
  given.delete(label);
  try {
    await step("answer", reply, note);
  } catch (failure) {
    if (failure.status !== 409) throw failure;
    const actions = [["mine", say("useMine")], ["theirs", say("keepTheirs")]];
    const choice = await openDialog(say("answeredMeanwhile"), make("p", {}, `${failure.detail}.`), { actions, mayCancel: false });
    await (choice === "mine" ? step("answer", { ...reply, overrule: true }, note) : step("question"));
  }
}

function back() {
  if (isBusy) return;
  hasFinished = false;
  if (!given.size) return stepsBack < state.progress.answers && step("question", { back: stepsBack + 1 });
  given.delete([...given.keys()].at(-1));
  scrollTo(0, 0);
  showStep();
}

async function forward() {
  if (!isAsking()) return;
  if (stepsBack) return step("question", { back: stepsBack - 1 });
  const { key } = state.question;
  await step("answer", { key, labels: {} }, say("skipped"));
  if (state.question?.key === key) toggleFinished(); // It was the only row left.
}

const withdraw = () => state.progress.latest && step("undo", { latest: state.progress.latest }, say("undone"));

function onKey(event) {
  if (!state || document.querySelector("dialog") || event.altKey || event.isComposing) return;
  const [key, isTyping] = [keyOf(event), event.target === byId("find")];
  if (isTyping && key === "escape") return showStep(false);
  if (isTyping && (byId("find").value || !key.startsWith("arrow"))) return;
  const actions = new Map(event.ctrlKey || event.metaKey ? [["z", withdraw]] : [["arrowleft", back], ["backspace", back], ["arrowright", forward]]);
  if (isAsking() && !event.ctrlKey && !event.metaKey) {
    for (const [shortcut, value] of shortcuts) actions.set(shortcut, () => choose(value));
    actions.set("/", () => byId("find").focus());
    if (!event.target.closest("button, a, summary")) actions.set("enter", () => byId("suggestions").querySelector(".primary")?.click());
  }
  if (!actions.has(key)) return;
  event.preventDefault();
  // A key held a little too long must not answer rows that nobody has seen.
  if (!event.repeat) actions.get(key)();
}

async function signIn(name) {
  if (!name) return;
  const formerly = labeller;
  labeller = byId("who").textContent = name;
  byId("who").title = say("signedAs", { name });
  await step("question", { formerly });
}

async function useTheModel({ target }) {
  target.ariaBusy = "true";
  await call("POST", "teaching").finally(() => (target.ariaBusy = null));
  location.href = "../";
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
    if (byId("find").value.trim()) byId("choices").querySelector(".first")?.click();
    else if (ticked.size) give([...ticked].join(TAG_JOINT));
  };
  byId("undo").onclick = back;
  byId("skip").onclick = (event) => event.detail > 1 || forward();
  byId("withdraw").onclick = withdraw;
  Object.assign(byId("use"), { hidden: !task.in_a_task, onclick: useTheModel });
  if (task.in_a_task) byId("home").href = "../../../";
  byId("who").onclick = async () => signIn(await askName(true));
  byId("export").onclick = ({ target }) => download(target, "export", `${stem(task.name)}-labels.xlsx`);
  byId("export-own").onclick = ({ target }) => download(target, `export?${new URLSearchParams({ labeller })}`, `${stem(task.name)}-${labeller}.xlsx`);
  addEventListener("keydown", onKey);
  await signIn(knownName() ?? (await askName(false)));
}

start();
