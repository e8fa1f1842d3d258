// The parts of the labelling page that only show things.
import { button, byId, fill, make } from "./page.js";
import { nameOf, number, percent, say } from "./words.js";

const LONG_TEXT = 160;

const turn = ({ speaker, text }) => make("p.turn.muted", {}, speaker && `${speaker}: `, text);

export function showFinished({ question, progress }, goOn) {
  const title = question ? "finishedButSkipped" : progress.left ? "takenByOthers" : "finished";
  fill(byId("row"), make("h1", {}, say(title, { count: progress.left })), make("p.muted", {}, say("finishedNext")), question && button("plain", goOn, say("showSkipped")));
}

// What is to be judged is always in view; the turns around it and the other cells scroll.
export function showRow(question, task, finish) {
  const fields = Object.entries(question.fields);
  const judged = task.pair.length ? task.pair.map((name) => [name, question.fields[name] ?? "—"]) : fields.slice(0, 1);
  const others = fields.filter(([name]) => !judged.some(([own]) => own === name)).map(([name, cell]) => [nameOf(name), cell]);
  const cells = [...others, ...Object.entries(question.details)];
  const heading = (text) => make(text.length > LONG_TEXT || task.pair.length ? "h1.long" : "h1", {}, question.speaker && `${question.speaker}: `, text);
  const scrolling = (kind, ...content) => make(`div.scrolls.${kind}`, { tabIndex: 0 }, content);
  const before = question.before.length > 0 && scrolling("before", question.before.map(turn));
  fill(
    byId("row"),
    question.was_skipped && make("p", {}, make("span.pill.doubt", {}, say("onlySkipped")), " ", button("plain", finish, say("finish"))),
    before,
    task.pair.length
      ? make("div.pair", {}, judged.map(([name, text]) => scrolling("side", make("span.muted.small", {}, nameOf(name)), heading(text))))
      : scrolling("judged", heading(judged[0]?.[1] ?? "")),
    scrolling("after", question.after.map(turn), make("dl", {}, cells.map(([name, cell]) => [make("dt", {}, name), make("dd", {}, cell)]))),
  );
  if (before) before.scrollTop = before.scrollHeight;
}

export function showProgress({ labelled, left, by_labeller, estimates }, task) {
  byId("labelled").textContent = number(labelled);
  byId("of").textContent = say("labelledOf", { total: labelled + left, own: by_labeller });
  byId("progress").value = labelled / (labelled + left);
  byId("export").disabled = !labelled && !by_labeller;
  byId("export-own").disabled = !by_labeller;
  const figure = ({ checks, accuracy, low, high }) =>
    accuracy === null
      ? make("span.muted.small", {}, say("tooFewChecks", { count: checks, needed: task.fewest_checks }))
      : [make("span.muted.small", {}, `${percent(low)} – ${percent(high)}`), make("strong", {}, percent(accuracy))];
  fill(
    byId("estimates"),
    Object.entries(estimates).map(([label, estimate]) => make("p.estimate", {}, make("span.clipped", {}, nameOf(label)), figure(estimate))),
  );
}

// A line in capitals, or one that starts with #, is a heading.
export function showGuidelines(lines) {
  const isHeading = (line) => line.startsWith("#") || (line === line.toUpperCase() && line !== line.toLowerCase());
  // A line that starts with a small letter after one with no full stop is the rest of its sentence.
  const written = lines.join("\n").replace(/(?<=[\p{Ll},])\n(?=\p{Ll})/gu, " ").split("\n").filter((line) => line.trim());
  byId("guide").hidden = !written.length;
  fill(byId("guidelines"), written.map((line) => (isHeading(line) ? make("h3", {}, line.replace(/^#+/, "")) : make("p", {}, line))));
}
