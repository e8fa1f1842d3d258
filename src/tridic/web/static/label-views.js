// The parts of the labelling page that only show things.
import { byId, fill, make } from "./page.js";
import { nameOf, number, percent, say } from "./words.js";

const LONG_TEXT = 160;

const turn = ({ speaker, text }) => make("p.turn.muted", {}, speaker && `${speaker}: `, text);

export function showRow({ question, progress }) {
  if (!question) {
    return fill(byId("row"), make("h1", {}, say(progress.left ? "takenByOthers" : "finished")), make("p.muted", {}, say("finishedNext")));
  }
  const [[, first], ...others] = Object.entries(question.fields);
  const cells = [...others.map(([name, cell]) => [nameOf(name), cell]), ...Object.entries(question.details)];
  fill(
    byId("row"),
    question.was_skipped && make("span.pill.doubt", {}, say("onlySkipped")),
    question.before.map(turn),
    make(first.length > LONG_TEXT ? "h1.long" : "h1", {}, question.speaker && `${question.speaker}: `, first),
    question.after.map(turn),
    make("dl", {}, cells.map(([name, cell]) => [make("dt", {}, name), make("dd", {}, cell)])),
  );
  byId("row").scrollTop = 0;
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
