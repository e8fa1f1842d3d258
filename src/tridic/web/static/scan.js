// The picture of a scan's page beside the table, with a numbered box on each utterance.
import { byId, call, fill, make } from "./page.js";
import { say } from "./words.js";

const GOLDEN_ANGLE = 137.5; // Hues this far apart stay distinct the longest.

export class Scan {
  #shown;

  constructor(status, classes, onPick) {
    Object.assign(this, { status, classes, onPick, acts: new Map() });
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
      await byId("picture").decode().catch(() => {}); // It fails if another page has replaced it.
    }
    this.draw();
    const box = byId("boxes").querySelector(".current");
    if (box) byId("scan").scrollTop = box.offsetTop - byId("scan").clientHeight / 3;
  }

  draw(rows = []) {
    for (const { number, labels } of rows) this.acts.set(number, Object.values(labels)[0]);
    const boxes = (this.status.boxes[this.#shown] ?? []).map(([row, ...shares]) => {
      const caption = make("span", {}, [row + 1, this.acts.get(row)].filter(Boolean).join(" "));
      const box = make(row === this.current ? "div.box.current" : "div.box", { onclick: () => this.onPick(row) }, caption);
      ["left", "top", "width", "height"].forEach((side, place) => box.style.setProperty(side, `${100 * shares[place]}%`));
      box.style.setProperty("--hue", GOLDEN_ANGLE * this.classes.indexOf(this.acts.get(row)));
      return box;
    });
    fill(byId("boxes"), boxes);
  }
}
