// Choosing among classes, by key or by name. Labelling and reviewing share it.
import { button, fill, make, openDialog } from "./page.js";
import { say } from "./words.js";

const KEYS = "1234567890abcdefghijklmnopqrstuvwxyz";
const MOST_SHOWN = 200;
export const TAG_JOINT = "; ";

export const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
export const tagsOf = (cell) => (cell ? cell.split(TAG_JOINT) : []);

// On a Czech keyboard the digits' keys type letters.
export const keyOf = (event) => (/^Digit\d$/.test(event.code) && event.key !== "/" ? event.code.at(-1) : event.key.toLowerCase());

// A class keeps its key when others are added: its initial if that is free, else another of its letters.
export function assignKeys(classes, original = classes.length) {
  const keys = new Map();
  const take = (value, wanted) => {
    const key = [...wanted].find((one) => KEYS.includes(one) && ![...keys.values()].includes(one));
    if (key && !keys.has(value)) keys.set(value, key);
  };
  const anyLetter = (value) => (plain(value).match(/\b\w/g) ?? []).join("") + plain(value) + KEYS;
  for (const value of classes.slice(0, Math.min(original, KEYS.length))) take(value, plain(value).slice(0, 1));
  for (const value of classes.slice(0, KEYS.length)) take(value, anyLetter(value));
  return keys;
}

// The best first. Only `best` may be taken by Enter: "spokojený" is inside "nespokojený", and means the opposite.
export function findClasses(classes, typed) {
  const wanted = plain(typed);
  if (!wanted) return { found: classes.slice(0, MOST_SHOWN) };
  const rank = (value) => {
    const own = plain(value);
    if (value.toLowerCase() === typed.toLowerCase()) return 0;
    return own === wanted ? 1 : own.startsWith(wanted) ? 2 : own.includes(` ${wanted}`) ? 3 : own.includes(wanted) ? 4 : 5;
  };
  const ranked = classes.map((value) => [rank(value), value]).filter(([own]) => own < 5).sort(([a], [b]) => a - b);
  return { found: ranked.slice(0, MOST_SHOWN).map(([, value]) => value), best: ranked[0]?.[0] < 4 ? ranked[0][1] : undefined, isExact: ranked[0]?.[0] === 0 };
}

// Resolves to the chosen class, or to the tags in one text; to null if the dialog was dismissed.
export async function pickClass(title, classes, current, several = false) {
  const chosen = new Set(several ? tagsOf(current) : []);
  const [find, list] = [make("input", { placeholder: say("findClass"), ariaLabel: say("findClass") }), make("div.choices")];
  const choose = (value) => {
    if (!chosen.delete(value)) chosen.add(value);
    if (!several) return find.closest("dialog").close("ok");
    find.value = "";
    find.focus();
    show();
  };
  const show = () => {
    const { found, best } = findClasses(classes, find.value.trim());
    const values = find.value.trim() ? found : [...new Set([...chosen, ...found])];
    const option = (value) => Object.assign(button(value === best ? "first" : "", () => choose(value), value), several ? { ariaPressed: chosen.has(value) } : {});
    fill(list, values.map(option));
  };
  find.oninput = show;
  find.onkeydown = (event) => {
    if (event.key !== "Enter" || (several && !find.value)) return;
    event.preventDefault();
    list.querySelector(".first")?.click();
  };
  show();
  const closed = await openDialog(title, [find, list], { wide: true, actions: several ? [["ok", say("done")]] : [] });
  return closed ? [...chosen].join(TAG_JOINT) : null;
}
