// A file's rows: filtering, correcting and downloading them.
import { askName, byId, call, download, fill, knownName, latestOnly, make, stem, toast } from "./page.js";
import { decidingWords } from "./record.js";
import { confidence, nameOf, number, say } from "./words.js";

const PAGE_ROWS = 50;
const PAUSE_MILLISECONDS = 200;
const SHORT_CLASS = 5;

export class Results {
  // Corrections are sent one after another, so that the last one made is the one that stays.
  #saving = Promise.resolve();
  #pause;

  constructor(model, onGone) {
    Object.assign(this, { model, onGone, labels: Object.keys(model.choices) });
    const heads = this.labels.map((label) => make(`th.${this.#cellClass(label)}`, {}, nameOf(label)));
    fill(byId("head"), make("tr", {}, make("th.number", {}, "#"), make("th.text", {}, say("record")), heads, make("th.state", {}, say("check"))));
    byId("filters").onsubmit = (event) => event.preventDefault();
    byId("filters").oninput = ({ target }) => {
      clearTimeout(this.#pause);
      this.#pause = setTimeout(() => this.#turnTo(0), target === this.search ? PAUSE_MILLISECONDS : 0);
    };
    byId("previous").onclick = () => this.#turnTo(Math.max(0, this.offset - PAGE_ROWS), true);
    // Rows that were just corrected may have left the filter, which moves the later ones up.
    byId("next").onclick = () => this.#saving.then(() => this.#turnTo(null, true));
    byId("download").onclick = ({ target }) =>
      this.#saving.then(() => download(target, `${this.path}/download`, `${stem(this.status.name)}-tridic.xlsx`)).catch(this.#onFailure);
    byId("corrections").onclick = ({ target }) =>
      download(target, "corrections", "corrections.xlsx").catch((failure) => toast(failure.status === 404 ? say("noCorrections") : failure.message));
    byId("who").onclick = () => askName(true).then(() => this.#showName());
  }

  async open(status) {
    Object.assign(this, { status, path: `uploads/${status.id}`, pictureShown: null });
    byId("file-name").textContent = status.name;
    fill(byId("notes"), status.notes.map((note) => make("li", {}, note)));
    this.search = make("input", { type: "search", placeholder: say("search"), ariaLabel: say("search"), maxLength: 200 });
    this.onlyDoubtful = make("input", { type: "checkbox", id: "only-doubtful" });
    this.filters = new Map(this.labels.map((label) => [label, make("select", { ariaLabel: say("any", { label: nameOf(label) }) })]));
    const pages = status.pages.map((_, place) => new Option(say("page", { number: place + 1 }), place));
    this.page = make("select", { hidden: pages.length < 2, ariaLabel: say("page", { number: "" }) }, pages);
    fill(byId("filters"), this.page, this.search, [...this.filters.values()], make("label.inline", {}, this.onlyDoubtful, say("onlyToReview")));
    byId("scan").hidden = !pages.length;
    this.#showSummary(status.summary);
    this.#showName();
    await this.#turnTo(0);
  }

  #onFailure = (failure) => (failure.status === 404 ? this.onGone() : toast(failure.message));

  #cellClass(label) {
    return this.model.choices[label].every((value) => value.length <= SHORT_CLASS) ? "label.short" : "label";
  }

  #showName() {
    byId("who").textContent = knownName() ? say("signedAs", { name: knownName() }) : "";
    byId("who").hidden = !knownName();
  }

  #showSummary({ rows, to_review, checked, classes }) {
    fill(
      byId("totals"),
      say("rows", { count: rows }),
      to_review > 0 && make("span.pill.doubt", {}, say("toReview", { count: to_review })),
      checked > 0 && make("span.pill", {}, say("checkedCount", { count: checked })),
    );
    for (const [label, select] of this.filters) {
      const chosen = select.value;
      const counts = new Map(Object.entries(classes[label]));
      const present = this.model.choices[label].filter((value) => counts.has(value) || value === chosen);
      fill(select, new Option(select.ariaLabel, ""), present.map((value) => new Option(`${value} (${number(counts.get(value) ?? 0)})`, value)));
      select.value = chosen;
    }
  }

  // With no `offset`, goes on after the last row shown.
  async #turnTo(offset, toTop = false) {
    this.wanted = offset === null ? { after: this.lastShown } : { offset };
    await Promise.all([this.#load(), this.#showPicture()]).catch(this.#onFailure);
    if (toTop) byId("results").scrollIntoView();
  }

  #load = latestOnly(
    () => {
      const query = new URLSearchParams({ ...this.wanted, limit: PAGE_ROWS, search: this.search.value, review: this.onlyDoubtful.checked });
      for (const [label, select] of this.filters) if (select.value) query.append("label", `${label}=${select.value}`);
      if (this.status.pages.length > 1) query.append("page", this.status.pages[this.page.value]);
      return call("GET", `${this.path}/rows?${query}`);
    },
    ({ total, offset, rows }) => {
      Object.assign(this, { offset, lastShown: rows.at(-1)?.number });
      fill(byId("rows"), rows.map((row) => this.#makeRow(row)));
      Object.assign(byId("no-rows"), { hidden: rows.length > 0, textContent: say(this.onlyDoubtful.checked ? "allReviewed" : "noRows") });
      byId("range").textContent = rows.length ? say("range", { first: offset + 1, last: offset + rows.length, total }) : "";
      byId("previous").disabled = offset === 0;
      byId("next").disabled = offset + rows.length >= total;
    },
  );

  async #showPicture() {
    const page = this.page.value;
    if (!page || page === this.pictureShown) return;
    const [link, picture] = [byId("scan").firstElementChild, await call("GET", `${this.path}/pages/${page}`)];
    if (page !== this.page.value) return;
    this.pictureShown = page;
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(picture);
    Object.assign(link.firstElementChild, { src: link.href, alt: say("pageOfScan") });
  }

  #reason(row) {
    if (row.checked) return {};
    const words = decidingWords(Object.values(row.explanations).filter(Boolean).join("; "), this.model.fields);
    return { doubt: row.doubt, words: words.length ? `${say("decidedBy")}: ${words.join(", ")}` : "" };
  }

  #makeText(row) {
    const { fields, roles } = this.model;
    const [first, ...others] = fields.map((name) => row.fields[name]);
    const speaker = row.fields[roles.speaker];
    const { doubt, words } = this.#reason(row);
    const why = row.review && [doubt, words].filter(Boolean).join(" ");
    return [
      make("strong", { title: words ?? "" }, speaker && `${speaker}: `, first ?? say("noText")),
      make("span.muted.small", {}, others.filter(Boolean).join(" · ")),
      why && make("span.small.why", {}, why),
    ];
  }

  #makeRow(row) {
    const text = make("td.text");
    const button = make("button", { type: "button", onclick: () => confirm() });
    const cells = this.labels.map((label) => {
      const select = make("select", { ariaLabel: `${nameOf(label)}, ${row.number + 1}`, onchange: () => save({ [label]: select.value }) });
      select.append(make("option", { value: "", hidden: true }, "—"), ...this.model.choices[label].map((value) => new Option(value, value)));
      return { label, select, share: make("span.muted.small") };
    });
    const labels = cells.map(({ label, select, share }) => make(`td.${this.#cellClass(label)}`, {}, select, share));
    const line = make("tr", {}, make("td.number", {}, number(row.number + 1)), text, labels, make("td.state", {}, button));

    // The same elements stay, so that the keyboard's focus does.
    const show = () => {
      line.className = row.review ? "review" : row.checked ? "checked" : "";
      fill(text, this.#makeText(row));
      button.textContent = say(row.checked ? "checked" : "confirm");
      for (const { label, select, share } of cells) {
        const condition = this.model.labels[label].applies_when;
        select.disabled = Boolean(condition) && row.labels[condition[0]] !== condition[1];
        select.title = select.value = row.labels[label] ?? "";
        share.textContent = row.checked || row.confidences[label] === null ? "" : confidence(row.confidences[label]);
      }
    };

    // A textbook with no subject cannot be confirmed; the focus shows what is missing.
    const confirm = () => {
      const missing = cells.find(({ select }) => !select.disabled && !select.value);
      if (missing && cells.some(({ select }) => select.value)) missing.select.focus();
      else save({});
    };

    let unsaved = 0;
    const save = (changes) => {
      const path = `${this.path}/rows/${row.number}`;
      unsaved += 1;
      this.#saving = this.#saving
        .then(async () => {
          const labeller = knownName() ?? (await askName(true));
          if (!labeller) return;
          const saved = await call("PUT", path, { labeller, labels: changes });
          row = saved.row;
          this.#showSummary(saved.summary);
          this.#showName();
        })
        .catch(this.#onFailure)
        .then(() => --unsaved || show());
    };

    show();
    return line;
  }
}
