// Moving between tasks, and starting one of one's own from a file.
import { button, byId, call, field, fill, make, openDialog } from "./page.js";
import { encodings, optional } from "./reading.js";
import { say } from "./words.js";

const STARTS = ["column", "names", "labelling"];

const check = (type, name, value, checked, ...text) => make("label.inline", {}, make("input", { type, name, value, checked }), text);

async function startTask(root) {
  const file = make("input", { type: "file", required: true });
  const [reading, details] = [make("div.pairs"), make("div.stack")];
  const controls = {};
  const form = () => {
    const data = new FormData();
    data.append("file", file.files[0]);
    for (const [name, control] of Object.entries(controls)) data.append(name, control.value);
    return data;
  };

  async function outline() {
    fill(details, make("progress", { ariaLabel: say("working") }));
    const table = await call("POST", "tasks/outline", form()).catch((failure) => fill(details, make("p.problem", { role: "alert" }, failure.message)));
    if (!Object.keys(controls).length) {
      const [name, control] = table?.sheets.length ? ["sheet", optional(table.sheets)] : ["encoding", encodings()];
      controls[name] = Object.assign(control, { onchange: outline });
      fill(reading, field(say(`read.${name}`), control));
    }
    if (table) fill(details, makeDetails(table, file.files[0].name.replace(/\.\w+$/, "")));
  }
  file.onchange = () => {
    for (const name of Object.keys(controls)) delete controls[name];
    if (file.files.length) outline();
  };

  const submit = async () => {
    const data = form();
    for (const [name, value] of new FormData(file.form)) data.append(name, value);
    if (!data.has("text")) throw new Error(say("chooseText"));
    const { id } = await call("POST", "tasks", data);
    const task = `${root}tasks/${id}/`;
    if (data.get("start") !== "names") return location.assign(data.get("start") === "labelling" ? `${task}label/` : task);
    // The table has no labels yet, so it is the first file to sort.
    const chosen = Object.entries(controls).map(([name, control]) => [name, control.value]).filter(([, value]) => value);
    const upload = await call("POST", `../${task}v1/uploads?${new URLSearchParams(chosen)}`, form());
    location.assign(`${task}#file=${upload.id}`);
  };
  await openDialog(say("newTask"), [field(say("taskFile"), file), reading, details], { wide: true, actions: [["ok", say("createTask")]], submit });
}

function makeDetails({ rows, columns }, name) {
  // A likely column of labels has few values, each of them several times.
  const likelyLabels = columns.filter((one) => one.distinct > 1 && (one.has_tags || one.distinct * 3 <= one.filled));
  const labelled = likelyLabels.at(-1);
  const sample = (one) => make("span.muted.small.clipped", {}, one.values.join(" · "));
  const texts = columns.map((one) => check("checkbox", "text", one.name, one.is_text && !likelyLabels.includes(one), make("b", {}, one.name), sample(one)));
  const starts = STARTS.map((one) => check("radio", "start", one, one === (labelled ? "column" : "names"), say(`start.${one}`)));
  const column = make("select", { name: "label" }, columns.map((one) => new Option(one.name, one.name, false, one === labelled)));
  column.onchange = () => (texts[column.selectedIndex].control.checked = false);
  const parts = {
    column: field(say("labelColumn"), column),
    label: field(say("newColumn"), make("input", { name: "label", required: true, maxLength: 200, value: say("newColumnName") })),
    classes: field(say("classNames"), make("textarea", { name: "classes", rows: 5, placeholder: say("classNamesExample") })),
    tags: check("checkbox", "tags", "true", false, say("severalLabels")),
  };
  const usedBy = { column: ["column"], label: ["names", "labelling"], classes: ["names", "labelling"], tags: ["column", "labelling"] };
  const how = make("fieldset", {}, make("legend", {}, say("howToStart")), starts);
  how.onchange = () => {
    const start = how.querySelector(":checked").value;
    for (const [part, element] of Object.entries(parts)) element.hidden = element.control.disabled = !usedBy[part].includes(start);
  };
  how.onchange();
  return [
    field(say("taskName"), make("input", { name: "name", required: true, maxLength: 80, value: name.slice(0, 80) })),
    make("fieldset", {}, make("legend", {}, say("textColumns", { count: rows })), texts),
    how,
    Object.values(parts),
  ];
}

export async function setUpTasks() {
  const { can_add, current, first, tasks } = await call("GET", "tasks");
  const root = current ? "../../" : "./";
  const link = (id, name) => make("a.tab", { href: id ? `${root}tasks/${id}/` : root, ariaCurrent: id === current ? "page" : null }, name);
  const remove = async () => {
    const submit = () => call("DELETE", `tasks/${current}`).then(() => location.assign(root));
    await openDialog(say("removeTask"), make("p", {}, say("removeTaskWhy")), { actions: [["ok", say("removeTask")]], submit });
  };
  byId("tasks").ariaLabel = say("tasks");
  byId("tasks").hidden = !can_add;
  fill(byId("tasks"), link("", first === "starter" ? say("starter") : first), tasks.map(({ id, name }) => link(id, name)), button("plain", () => startTask(root), say("addTask")));
  if (current) fill(byId("task-actions"), make("a", { href: "label/" }, say("labelRows")), button("plain", remove, say("removeTask")));
}
