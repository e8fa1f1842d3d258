// Choosing how a file is read: its sheet, its encoding, its columns, or a scan's language.
import { field, make, openDialog } from "./page.js";
import { nameOf, say } from "./words.js";

const ENCODINGS = ["utf-8", "windows-1250", "iso-8859-2", "windows-1252", "cp852", "utf-16-le"];
const LANGUAGES = { cs: "čeština", sk: "slovenčina", en: "English", de: "Deutsch" };

export const optional = (values, value, names = {}) =>
  Object.assign(make("select", {}, new Option(say("automatic"), ""), values.map((one) => new Option(names[one] ?? one, one))), { value: value ?? "" });
export const encodings = (value) => optional(ENCODINGS, value);

// Columns that were chosen for a file are chosen again for the next with the same headers.
const keyOf = (status) => `tridic.columns ${location.pathname} ${JSON.stringify(status.columns)}`;
export const columnsChosenBefore = (status) => JSON.parse(localStorage.getItem(keyOf(status)));

// Resolves to the query for the next upload, or to null.
export async function askHowToRead(model, status, before) {
  const query = new URLSearchParams(before);
  const mapped = new Map(query.getAll("map").map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]));
  const controls = new Map();
  if (status.is_scan) controls.set("lang", optional(Object.keys(LANGUAGES), query.get("lang"), LANGUAGES));
  else if (status.sheets.length) controls.set("sheet", optional(status.sheets, query.get("sheet")));
  else controls.set("encoding", encodings(query.get("encoding")));
  const columns = new Map(status.columns.length && !status.is_scan ? model.choosable.map((name) => [name, optional(status.columns, mapped.get(name))]) : []);
  const content = [
    status.problem && make("p.problem", {}, say("unreadable", { detail: status.problem })),
    [...controls].map(([name, control]) => field(say(`read.${name}`), control)),
    columns.size > 0 && [make("h3", {}, say("whichColumns")), make("div.pairs", {}, [...columns].map(([name, control]) => field(nameOf(name), control)))],
  ];
  if (!(await openDialog(say("readDifferently"), content, { wide: true, actions: [["ok", say("readAgain")]] }))) return null;
  const maps = [...columns].filter(([, control]) => control.value).map(([name, control]) => ["map", `${name}=${control.value}`]);
  localStorage.setItem(keyOf(status), JSON.stringify(maps.length ? maps : null));
  return [...[...controls].filter(([, control]) => control.value).map(([name, control]) => [name, control.value]), ...maps];
}
