// The picture of a scan's page beside the table, with a numbered box on each utterance.
import { byId, call, fill, make } from "./page.js";
import { say } from "./words.js";

const hueOf = (act) => [...(act ?? "")].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 7);

export class Scan {
  #shown;

  constructor(status, onPick) {
    Object.assign(this, { status, onPick, acts: new Map() });
    byId("scan").hidden = !status.pages.length;
  }

  // The page that has this row, with the row's box marked.
  async turnTo(row) {
    const page = Math.max(0, this.status.boxes.findIndex((boxes) => boxes.some(([number]) => number === row)));
    this.current = row;
    if (!this.status.pages.length) return;
    if (page !== this.#shown) {
      this.#shown = page;
      const picture = await call("GET", `uploads/${this.status.id}/pages/${page}`);
      if (page !== this.#shown) return;
      URL.revokeObjectURL(byId("picture").src);
      Object.assign(byId("picture"), { src: URL.createObjectURL(picture), alt: say("page", { number: page + 1 }) });
      byId("scan-caption").textContent = say("pageOf", { number: page + 1, total: this.status.pages.length });
    }
    this.draw();
  }

  draw(rows = []) {
    for (const { number, labels } of rows) this.acts.set(number, Object.values(labels)[0]);
    const boxes = (this.status.boxes[this.#shown] ?? []).map(([row, ...shares]) => {
      const caption = make("span", {}, [row + 1, this.acts.get(row)].filter(Boolean).join(" "));
      const box = make(row === this.current ? "div.box.current" : "div.box", { onclick: () => this.onPick(row) }, caption);
      ["left", "top", "width", "height"].forEach((side, place) => box.style.setProperty(side, `${100 * shares[place]}%`));
      box.style.setProperty("--hue", hueOf(this.acts.get(row)));
      return box;
    });
    fill(byId("boxes"), boxes);
  }
}
