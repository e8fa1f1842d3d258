// One row of a file under review: its text, a control for each label, and the button that confirms it.
import { assignKeys, pickClass } from "./classes.js";
import { button, fill, make } from "./page.js";
import { readExplanation } from "./record.js";
import { confidence, nameOf, number, say } from "./words.js";

const SHORT_CLASS = 7;
const MOST_IN_A_LIST = 60;
const BROWSING_KEY = /^(Arrow|Page|Home$|End$|.$)/;

export const cellClass = (model, label) => (model.choices[label].every((value) => value.length <= SHORT_CLASS) ? "label.short" : "label");

export class Row {
  // `actions` are `save(row, labels)`, and for a scan `mend(row)`.
  constructor(model, data, actions) {
    Object.assign(this, { model, actions, labels: Object.keys(model.choices) });
    this.text = make("td.text");
    this.cells = new Map(this.labels.map((label) => [label, this.#makeCell(label, data.number)]));
    this.confirmButton = button("confirm", () => this.confirm());
    this.undoButton = button("plain.small", () => this.uncheck(), say("uncheck"));
    const mend = actions.mend && button("plain.small", () => actions.mend(this), say("mend"));
    const cells = [...this.cells.values()].map(({ cell }) => cell);
    const state = make("td.state", {}, this.confirmButton, this.undoButton, mend);
    this.element = make("tr", {}, make("td.number", {}, number(data.number + 1)), this.text, cells, state);
    this.show(data);
    this.setCurrent(false);
  }

  // Only the current row is reached by Tab, so that the next page is not a hundred presses away.
  setCurrent(isCurrent) {
    for (const control of [this.element, ...this.element.querySelectorAll("button, select")]) control.tabIndex = isCurrent ? 0 : -1;
  }

  // The same elements stay, so that the keyboard's focus does.
  show(data) {
    this.data = data;
    this.element.className = data.review ? "review" : data.checked ? "checked" : "";
    fill(this.text, this.#makeText());
    this.confirmButton.textContent = say(data.checked ? "checked" : "confirm");
    this.undoButton.hidden = !data.checked_labels.length;
    for (const [label, { cell, control, shown, share }] of this.cells) {
      const value = data.labels[label];
      cell.classList.toggle("ruled-out", (control.disabled = !this.#applies(label) && !value));
      shown.textContent = value ?? "—";
      if (control.tagName === "SELECT") {
        if (value && !this.model.choices[label].includes(value) && control.lastChild.value !== value) control.append(new Option(value, value));
        control.value = value ?? "";
      }
      const own = data.confidences[label];
      share.textContent = data.checked_labels.includes(label) ? say("checked") : own == null ? "" : confidence(own);
    }
  }

  confirm() {
    return this.actions.save(this, {});
  }

  uncheck() {
    return this.data.checked_labels.length && this.actions.save(this, null);
  }

  // A key chooses a class of the label that has the focus, else of the first one.
  chooseByKey(key, target) {
    const label = this.#labelAt(target);
    const [value] = [...assignKeys(this.model.choices[label])].find(([, own]) => own === key) ?? [];
    return value && !this.model.tags.includes(label) && this.actions.save(this, { [label]: value });
  }

  async find(target) {
    const label = this.#labelAt(target);
    if (this.labels.length === 1 || target !== this.element) return this.#pick(label);
    const plain = this.labels.filter((one) => !this.model.tags.includes(one));
    const named = new Map(plain.flatMap((one) => this.model.choices[one].map((value) => [`${nameOf(one)}: ${value}`, { [one]: value }])));
    const picked = await pickClass(say("findClass"), [...named.keys()]);
    if (picked) this.actions.save(this, named.get(picked));
  }

  #labelAt(target) {
    return this.labels.find((label) => this.cells.get(label).control === target) ?? this.labels[0];
  }

  #applies(label) {
    const condition = this.model.conditions[label];
    return !condition || this.data.labels[condition[0]] === condition[1];
  }

  async #pick(label) {
    const value = await pickClass(nameOf(label), this.model.choices[label], this.data.labels[label], this.model.tags.includes(label));
    if (value !== null) this.actions.save(this, { [label]: value });
  }

  // The control lies unseen over its value, which can then wrap: a drop-down would cut two long classes to the same.
  #makeCell(label, place) {
    const isList = !this.model.tags.includes(label) && this.model.choices[label].length <= MOST_IN_A_LIST;
    const control = isList ? this.#makeList(label) : button("", () => this.#pick(label));
    control.ariaLabel = `${nameOf(label)}, ${place + 1}`;
    const [shown, share] = [make("span"), make("span.muted.small")];
    const caption = make("span.caption.muted.small", {}, nameOf(label));
    return { cell: make(`td.${cellClass(this.model, label)}`, {}, caption, make("div.chooser", {}, shown, control), share), control, shown, share };
  }

  // On a closed list each arrow or letter changes the value. That is only looking: Enter or leaving it saves.
  #makeList(label) {
    const list = make("select", {}, make("option", { value: "", hidden: true }, "—"), this.model.choices[label].map((value) => new Option(value, value)));
    let isBrowsing = false;
    const commit = () => list.value && list.value !== this.data.labels[label] && this.actions.save(this, { [label]: list.value });
    list.onkeydown = (event) => {
      isBrowsing = BROWSING_KEY.test(event.key) && event.key !== " " && !event.altKey;
      setTimeout(() => (isBrowsing = false));
      if (event.key === "Escape") this.show(this.data);
      if (event.key === "Enter" && commit()) event.preventDefault();
    };
    list.onchange = () => {
      this.cells.get(label).shown.textContent = list.value;
      if (!isBrowsing) commit();
    };
    list.onblur = commit;
    return list;
  }

  #makeText() {
    const { data, model } = this;
    const [first, ...others] = model.fields.map((name) => data.fields[name]);
    const speaker = data.fields[model.roles.speaker];
    const explained = Object.entries(data.explanations).map(([label, explanation]) => readExplanation(model, label, explanation));
    const words = [...new Set(explained.flatMap((one) => one.words))];
    const decided = words.length ? `${say("decidedBy")}: ${words.join(", ")}` : "";
    const ids = [data.ids.id && `${say("code")} ${data.ids.id}`, data.ids.isbn && `ISBN ${data.ids.isbn}`];
    const derived = Object.entries(data.derived).filter(([, value]) => value);
    return [
      make("strong", { title: decided }, speaker && `${speaker}: `, first ?? say("noText")),
      make("span.muted.small", {}, [...derived.map(([label, value]) => `${nameOf(label)}: ${value}`), ...ids, ...others].filter(Boolean).join(" · ")),
      data.review && make("span.small.why", {}, [data.doubt, explained.find((one) => one.unlike)?.unlike, decided].filter(Boolean).join(" ")),
    ];
  }
}
