// Typing one record and seeing its labels, their confidence and the words that decided.
import { byId, call, fill, latestOnly, make } from "./page.js";
import { confidence, nameOf, phrase, say } from "./words.js";

const PAUSE_MILLISECONDS = 120;
const SURE = 0.8;

// An explanation reads `title: algebra, matematica; authors: Bergamini`, and that of tags `tag (title: algebra); …`.
// Before it may stand a sentence on how the row is unlike the training rows.
export function readExplanation(model, label, explanation) {
  const unlike = model.unlike_reasons.find((reason) => explanation?.startsWith(reason)) ?? "";
  const rest = (explanation ?? "").slice(unlike.length).trim();
  const lists = model.tags.includes(label) ? [...rest.matchAll(/ \((.*?)\)(?:; |$)/g)].map(([, list]) => list) : [rest];
  const words = lists.flatMap((list) => list.split(/[,;] /)).map((part) => {
    const field = [...model.fields, "pattern"].find((name) => part.startsWith(`${name}: `));
    return phrase(field ? part.slice(field.length + 2) : part);
  });
  return { unlike, words: [...new Set(words)].filter(Boolean) };
}

// `row` is the model's own answer, and `recalled` the same record with what people have checked.
function answer(model, row, recalled, label) {
  const part = (name) => row[`${label}_${name}`] ?? null;
  const value = recalled.labels[label];
  if (value === null) return null;
  if (recalled.checked_labels.includes(label) || value !== part("predicted")) {
    const how = make("span.muted.small", {}, say(recalled.checked_labels.includes(label) ? "checkedLabel" : "fromACheck"));
    return make("div.answer", {}, make("span.muted", {}, nameOf(label)), make("strong", {}, value), how);
  }
  const isUnsure = part("confidence") < SURE;
  const { unlike, words } = readExplanation(model, label, part("explanation"));
  const second = isUnsure && !model.tags.includes(label) && part("predicted_2") && say("orElse", { value: part("predicted_2"), share: confidence(part("confidence_2")) });
  return make(
    isUnsure ? "div.answer.unsure" : "div.answer",
    {},
    make("span.muted", {}, nameOf(label)),
    make("span", {}, make("strong", {}, part("predicted")), second && make("span.muted.small", {}, ` ${second}`)),
    make("span", {}, confidence(part("confidence"))),
    make("progress", { value: part("confidence"), ariaHidden: "true" }),
    unlike && make("span.small.why", {}, unlike),
    words.length > 0 && make("p.muted.small", {}, say("decidedBy"), words.map((word) => [" ", make("mark", {}, word)])),
  );
}

// Gives a function that asks again, for when the model or the corrections have changed.
export function setUpRecord(model) {
  const fields = new Map();
  for (const name of model.fields) {
    const isShort = model.roles.names?.includes(name);
    const field = isShort || (model.profile && name === model.fields[0]) ? make("input") : make("textarea", { rows: 2 });
    fields.set(name, field);
    byId("record").append(make(isShort ? "label" : "label.wide", {}, make("span", {}, nameOf(name)), field));
  }

  function showHint() {
    const onclick = () => {
      for (const [name, value] of Object.entries(model.example)) if (fields.has(name)) fields.get(name).value = value;
      fields.get(model.fields[0]).focus();
      predict();
    };
    const example = model.profile && make("button.plain", { type: "button", onclick }, say("tryExample"));
    fill(byId("verdict"), make("p.muted", {}, say("typeSomething"), " ", example));
  }

  const predict = latestOnly(
    () => {
      const row = Object.fromEntries([...fields].map(([name, field]) => [name, field.value]));
      // Only with a precision does the model say that a record is unlike its training rows.
      return Promise.all([call("POST", "predict", { rows: [row], top: 2, explain: true, precision: model.profile ? null : SURE }), call("POST", "record", row)]);
    },
    ([{ rows: [row] }, recalled]) => {
      fill(byId("verdict"), Object.keys(model.choices).map((label) => answer(model, row, recalled, label)));
      if (!byId("verdict").firstChild) showHint();
    },
  );

  let pause;
  byId("record").oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(predict, PAUSE_MILLISECONDS);
  };
  byId("record").onsubmit = (event) => event.preventDefault();
  showHint();
  return () => [...fields.values()].some((field) => field.value) && predict();
}
