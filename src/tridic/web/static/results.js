// A file's rows: filtering, paging and correcting them.
import { keyOf } from "./classes.js";
import { allSaved, askName, button, byId, call, fill, inTurn, knownName, latestOnly, make, openDialog, save, toast, uniqueName } from "./page.js";
import { cellClass, Row } from "./row.js";
import { Scan } from "./scan.js";
import { nameOf, number, say } from "./words.js";

const PAGE_ROWS = 50;
const PAUSE_MILLISECONDS = 200;
const MOST_COUNTED = 30;

export class Results {
  #pause;
  rows = [];

  constructor(model, onGone) {
    Object.assign(this, { model, onGone, labels: Object.keys(model.choices) });
    const heads = this.labels.map((label) => make(`th.${cellClass(model, label)}`, {}, nameOf(label)));
    fill(byId("head"), make("tr", {}, make("th.number", {}, "#"), make("th.text", {}, say("record")), heads, make("th.state", {}, say("check"))));
    byId("search").placeholder = byId("search").ariaLabel = say("search");
    byId("filters").onsubmit = (event) => event.preventDefault();
    byId("filters").oninput = ({ target }) => {
      clearTimeout(this.#pause);
      this.#pause = setTimeout(() => this.#turnTo({ offset: 0 }), target === byId("search") ? PAUSE_MILLISECONDS : 0);
    };
    byId("previous").onclick = () => this.#turnPage(-1, 0);
    byId("next").onclick = () => this.#turnPage(1, 0);
    byId("who").onclick = () => askName(true).then(() => this.#showName());
    byId("rows").onkeydown = (event) => this.#onKey(event);
    byId("rows").addEventListener("focusin", ({ target }) => this.#makeCurrent(this.rows.find((row) => row.element.contains(target))));
  }

  // The filters are kept in the address, so that a reload keeps them.
  async open(status, kept = new URLSearchParams()) {
    this.#follow(status);
    this.chosen = new Map(kept.getAll("label").map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]));
    byId("search").value = kept.get("search") ?? "";
    byId("only-doubtful").checked = kept.has("review");
    byId("only-checked").checked = kept.has("checked");
    byId("file-name").textContent = status.name;
    const { rows, to_review } = status.summary;
    const allMarked = rows > 1 && to_review === rows && !this.model.profile ? [say("allMarked")] : [];
    fill(byId("notes"), [...status.notes, ...allMarked].map((note) => make("li", {}, note)));
    this.#showName();
    await this.#turnTo({ offset: Number(kept.get("offset")) || 0 });
  }

  reload() {
    return this.#turnTo({ offset: this.offset });
  }

  onFailure = (failure) => (failure.status === 404 ? this.onGone() : toast(failure.message));

  #follow(status) {
    const scan = new Scan(status, this.model.choices[this.labels[0]], (row) => this.#goToRow(row));
    Object.assign(this, { status, scan, path: `uploads/${status.id}` });
  }

  #filters(more) {
    const query = new URLSearchParams([...this.chosen].map(([label, value]) => ["label", `${label}=${value}`]));
    if (byId("search").value) query.set("search", byId("search").value);
    if (byId("only-doubtful").checked) query.set("review", true);
    if (byId("only-checked").checked) query.set("checked", true);
    for (const [name, values] of Object.entries(more)) for (const value of [values].flat()) query.append(name, value);
    return query;
  }

  #turnTo(place) {
    return allSaved().then(() => this.#load(place)).catch(this.onFailure);
  }

  // Rows that were just corrected may have left the filter, so the next page starts after the last row shown.
  async #turnPage(direction, focused) {
    if (byId(direction > 0 ? "next" : "previous").disabled) return;
    await this.#turnTo(direction > 0 ? { after: this.rows.at(-1).data.number } : { offset: Math.max(0, this.offset - PAGE_ROWS) });
    byId("results").scrollIntoView();
    (this.rows.at(focused)?.element ?? byId("search")).focus();
  }

  #load = latestOnly(
    (place) => call("GET", `${this.path}/rows?${this.#filters({ ...place, limit: PAGE_ROWS })}`),
    (found) => {
      const { total, offset, rows } = found;
      const actions = { save: (row, labels) => this.#save(row, labels), mend: this.status.is_scan && ((row) => this.#mend(row)) };
      Object.assign(this, { offset, rows: rows.map((data) => new Row(this.model, data, actions)) });
      fill(byId("rows"), this.rows.map((row) => row.element));
      const isReviewed = this.#filters({}).toString() === "review=true";
      Object.assign(byId("no-rows"), { hidden: rows.length > 0, textContent: say(isReviewed ? "allReviewed" : "noRows") });
      byId("range").textContent = rows.length ? say("range", { first: offset + 1, last: offset + rows.length, total }) : "";
      byId("previous").disabled = offset === 0;
      byId("next").disabled = offset + rows.length >= total;
      history.replaceState(null, "", `#${this.#filters({ file: this.status.id, offset })}`);
      this.#showCounts(found);
      this.#makeCurrent(this.rows[0]);
    },
  );

  #showName() {
    Object.assign(byId("who"), { textContent: knownName() ? say("signedAs", { name: knownName() }) : "", hidden: !knownName() });
  }

  #showCounts({ summary, classes, rows }) {
    fill(
      byId("totals"),
      say("rows", { count: summary.rows }),
      summary.to_review > 0 && make("span.pill.doubt", {}, say("toReview", { count: summary.to_review })),
      summary.touched > 0 && make("span.pill", {}, say("checkedCount", { count: summary.touched })),
    );
    const focused = document.activeElement.closest("#counts button")?.value;
    fill(byId("counts"), this.labels.map((label) => this.#makeCounts(label, classes[label])));
    [...byId("counts").querySelectorAll("button")].find((one) => one.value === focused)?.focus();
    this.scan.draw(rows);
  }

  // Each class with its count among the rows found. Pressing one filters by it.
  #makeCounts(label, counts) {
    const sorted = Object.entries(counts).sort(([, a], [, b]) => b - a).slice(0, MOST_COUNTED);
    if (this.chosen.has(label) && !sorted.some(([value]) => value === this.chosen.get(label))) sorted.unshift([this.chosen.get(label), counts[this.chosen.get(label)] ?? 0]);
    const bars = sorted.map(([value, count]) => {
      const toggle = () => {
        if (this.chosen.get(label) === value) this.chosen.delete(label);
        else this.chosen.set(label, value);
        this.#turnTo({ offset: 0 });
      };
      const bar = button("count", toggle, make("span", {}, value), " ", make("b", {}, number(count)));
      bar.style.setProperty("--share", `${(100 * count) / Math.max(1, sorted[0][1])}%`);
      return Object.assign(bar, { value: `${label}=${value}`, ariaPressed: this.chosen.get(label) === value });
    });
    return bars.length > 0 && make("div", { role: "group", ariaLabel: nameOf(label) }, make("h2", {}, nameOf(label)), make("div.bars", {}, bars));
  }

  #makeCurrent(current) {
    for (const row of this.rows) row.setCurrent(row === current);
    this.scan.turnTo(current?.data.number).catch(this.onFailure);
  }

  async #goToRow(wanted) {
    const shown = () => this.rows.find((row) => row.data.number === wanted);
    if (!shown()) await this.#turnTo({ after: wanted - 1 });
    shown()?.element.focus();
  }

  #step(row, direction) {
    const place = this.rows.indexOf(row) + direction;
    if (this.rows[place]) this.rows[place].element.focus();
    else this.#turnPage(direction, direction > 0 ? 0 : -1);
  }

  // The keys of the labelling page, on the row that has the focus.
  #onKey(event) {
    const row = this.rows.find((one) => one.element.contains(event.target));
    const [key, onRow] = [keyOf(event), event.target === row?.element];
    if (!row || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
    const moves = { arrowdown: 1, arrowright: 1, arrowup: -1, arrowleft: -1 };
    if (key === "escape") return row.element.focus();
    if (key !== "/" && (!onRow || key === "tab")) return;
    if (key in moves) this.#step(row, moves[key]);
    else if (event.repeat) return;
    else if (key === "/") row.find(event.target);
    else if (key === "enter") row.confirm().then((saved) => saved && document.activeElement === row.element && this.#step(row, 1));
    else if (key === "backspace" || event.ctrlKey || event.metaKey) row.uncheck();
    else if (!row.chooseByKey(key, event.target)) return;
    event.preventDefault();
  }

  // Afterwards all the rows on screen are fetched again: copies of the row change with it, and others work too.
  #save(row, labels) {
    const { path } = this;
    toast("");
    const saved = inTurn(async () => {
      const labeller = knownName() ?? (await askName(true));
      const body = { labeller, labels, revision: row.data.revision, request: uniqueName() };
      try {
        return labeller && (await save("PUT", `${path}/rows/${row.data.number}`, body));
      } finally {
        row.show(row.data);
        if (path === this.path) await this.#refresh().catch(() => {});
      }
    });
    return saved.catch((failure) => void (failure.status === 409 ? toast(say("clash", failure)) : this.onFailure(failure)));
  }

  async #refresh() {
    const { rows } = this;
    const found = await call("GET", `${this.path}/rows?${this.#filters({ number: rows.map((row) => row.data.number) })}`);
    found.rows.forEach((data, place) => rows[place].show(data));
    this.#showCounts(found);
    this.#showName();
  }

  #mend(row) {
    const text = make("textarea", { rows: 5, required: true, value: row.data.fields[this.model.fields[0]] ?? "", ariaLabel: say("mend") });
    const submit = async (action) => {
      const status = await inTurn(() => call("PATCH", `${this.path}/rows/${row.data.number}`, { text: action === "remove" ? null : text.value }));
      this.#follow(status);
      await this.reload();
    };
    const actions = [["remove", say("removeUtterance")], ["ok", say("saveText")]];
    return openDialog(say("mend"), text, { actions, wide: true, submit }).then(() => this.#goToRow(Math.min(row.data.number, this.status.summary.rows - 1)));
  }
}
