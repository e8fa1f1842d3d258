// Everything that the pages say, as [English, Czech].
const WORDS = {
  otherLanguage: ["Česky", "English"],
  cancel: ["Cancel", "Zrušit"],
  carryOn: ["Continue", "Pokračovat"],
  yourName: ["What is your name?", "Jak se jmenujete?"],
  yourNameWhy: ["It is stored with your answers.", "Jméno se uloží k vašim odpovědím."],
  signedAs: ["You are {name}", "Pracujete jako {name}"],
  token: ["Access token", "Přístupový klíč"],
  tokenWhy: ["Whoever runs this server will give it to you.", "Dá vám ho správce tohoto serveru."],
  tokenWrong: ["That token is wrong. Try again.", "Tento klíč neplatí. Zkuste to znovu."],
  offline: ["The server does not answer, so this step was not done. Try again.", "Server neodpovídá, tento krok se proto neprovedl. Zkuste to znovu."],
  failed: ["That did not work: {detail}", "Nepodařilo se to: {detail}"],

  starter: ["Czech textbooks", "České učebnice"],
  "headline.books": ["Sort a book catalogue", "Roztřiďte katalog knih"],
  headline: ["Put labels on text", "Roztřiďte své texty"],
  headlineDialogue: ["Find the acts in a dialogue", "Určete řečové akty v dialogu"],
  lead: [
    "Drop a file, check the few doubtful rows and download the result. Your corrections are remembered.",
    "Nahrajte soubor, zkontrolujte nejisté řádky a stáhněte si výsledek. Vaše opravy si tridic zapamatuje.",
  ],
  wholeFile: ["A whole file", "Celý soubor"],
  dropHere: ["Drop a file here", "Přetáhněte sem soubor"],
  chooseFile: ["Choose a file", "Vybrat soubor"],
  "formats.books": ["Excel, CSV, a Heureka, Zboží or Google feed, ONIX, MARC", "Excel, CSV, feed pro Heureku, Zboží či Google, ONIX, MARC"],
  formatsTables: ["Excel, CSV, JSON or Parquet with the columns: {columns}", "Excel, CSV, JSON nebo Parquet se sloupci: {columns}"],
  formatsScans: ["A scan (PNG, JPEG, TIFF, PDF, Word), or a table with the columns: {columns}", "Sken (PNG, JPEG, TIFF, PDF, Word) nebo tabulka se sloupci: {columns}"],
  scanLanguage: ["Language of the scan", "Jazyk skenu"],
  limits: ["Up to {size} MB and {rows} rows. The file is deleted as soon as it has been read.", "Nejvýše {size} MB a {rows} řádků. Soubor se hned po přečtení smaže."],
  tooLarge: ["The file is over {size} MB. Split it into parts.", "Soubor má přes {size} MB. Rozdělte ho na části."],
  oneFile: ["Drop one file at a time.", "Nahrávejte soubory po jednom."],
  unreadable: ["The file cannot be used: {detail}", "Soubor nelze použít: {detail}"],
  sending: ["Sending…", "Odesílám…"],
  waiting: ["Waiting for its turn…", "Čeká ve frontě…"],
  reading: ["Reading… rows so far: {done}", "Čtu… zatím řádků: {done}"],
  recognising: ["Reading the scan… pages so far: {done}", "Čtu sken… zatím stran: {done}"],
  predicting: ["Sorting… {done} of {total}", "Třídím… {done} z {total}"],
  oneRecord: ["One record", "Jeden záznam"],
  typeSomething: ["The answer appears as you type.", "Odpověď se objeví během psaní."],
  tryExample: ["Try an example", "Zkusit příklad"],
  decidedBy: ["Decided by", "Rozhodlo"],
  orElse: ["or {value} ({share})", "případně {value} ({share})"],

  rows: [{ one: "{count} row", other: "{count} rows" }, { one: "{count} řádek", few: "{count} řádky", other: "{count} řádků" }],
  toReview: ["{count} to review", "{count} ke kontrole"],
  checkedCount: ["{count} checked", "{count} zkontrolováno"],
  anotherFile: ["Another file", "Jiný soubor"],
  downloadWorkbook: ["Download the workbook", "Stáhnout sešit"],
  search: ["Search", "Hledat"],
  any: ["{label}: all", "{label}: vše"],
  page: ["Page {number}", "Strana {number}"],
  pageOfScan: ["The page with its acts drawn on it", "Strana s vyznačenými akty"],
  onlyToReview: ["Only to review", "Jen ke kontrole"],
  record: ["Record", "Záznam"],
  check: ["Check", "Kontrola"],
  confirm: ["Confirm", "Potvrdit"],
  checked: ["✓ Checked", "✓ Ověřeno"],
  noText: ["(no text)", "(bez textu)"],
  noRows: ["No row matches.", "Žádný řádek neodpovídá."],
  allReviewed: ["Nothing is left to review here.", "Tady už není co kontrolovat."],
  range: ["{first}–{last} of {total}", "{first}–{last} z {total}"],
  previous: ["Previous", "Předchozí"],
  next: ["Next", "Další"],
  correctionsKept: ["Each correction is saved at once, and is applied again when the row comes back.", "Každá oprava se hned ukládá a použije se i příště."],
  downloadCorrections: ["Download all corrections", "Stáhnout všechny opravy"],
  noCorrections: ["Nothing has been corrected yet.", "Zatím nebylo nic opraveno."],
  gone: ["The server no longer has this file. Drop it again; your corrections will be there.", "Server už tento soubor nemá. Nahrajte ho znovu, vaše opravy zůstaly."],

  undo: ["Back", "Zpět"],
  skip: ["Skip", "Přeskočit"],
  saved: ["Saved: {answer}", "Uloženo: {answer}"],
  skipped: ["Skipped; it comes again at the end.", "Přeskočeno, vrátí se na konci."],
  undone: ["Your last answer was taken back.", "Poslední odpověď byla zrušena."],
  randomRow: ["A random row: no suggestion, so that it tests the model fairly.", "Náhodný řádek: bez nápovědy, aby model poctivě prověřil."],
  onlySkipped: ["Only skipped rows are left", "Zbývají jen přeskočené řádky"],
  noSuggestions: ["Suggestions start once two classes have a row each.", "Nápověda se objeví, až budou označeny aspoň dvě třídy."],
  findClass: ["Find a class", "Najít třídu"],
  findOrAddClass: ["Find a class, or type a new one", "Najít třídu, nebo napsat novou"],
  addClass: ["New class: {value}", "Nová třída: {value}"],
  finished: ["Every row is labelled", "Všechny řádky jsou označeny"],
  takenByOthers: ["Others are labelling the last rows", "Poslední řádky právě označují ostatní"],
  finishedNext: ["Download the labels and train a model on them.", "Stáhněte si označené řádky a natrénujte z nich model."],
  labelledOf: ["of {total} labelled, {own} by you", "z {total} označeno, vámi {own}"],
  accuracy: ["Accuracy of the model", "Přesnost modelu"],
  accuracyNote: [
    "On the rows not yet labelled, judged by the latest random rows, with a 95% interval.",
    "Na dosud neoznačených řádcích, podle posledních náhodných řádků, s 95% intervalem.",
  ],
  tooFewChecks: ["{count} of {needed} random rows", "{count} z {needed} náhodných řádků"],
  downloadLabels: ["Download the labels", "Stáhnout označené"],
  onlyMine: ["Only mine", "Jen moje"],
  guidelines: ["Guidelines", "Pokyny"],
};

// Columns that mean the same in every model.
const NAMES = {
  title: ["Title", "Název"],
  description: ["Description", "Popis"],
  category: ["Category", "Kategorie"],
  authors: ["Authors", "Autoři"],
  publisher: ["Publisher", "Nakladatel"],
  textbook: ["Textbook", "Učebnice"],
  subject: ["Subject", "Předmět"],
  level: ["Level", "Úroveň"],
  text: ["Text", "Text"],
  speaker: ["Speaker", "Mluvčí"],
  act: ["Act", "Akt"],
};
const CZECH_PHRASES = {
  "grade 1-5": "1.–5. ročník",
  "grade 6-9": "6.–9. ročník",
  "secondary school": "střední škola",
  "language level": "jazyková úroveň",
  "two subjects": "dva předměty",
  "the neighbouring turns": "sousední repliky",
  university: "vysoká škola",
  preschool: "předškolní věk",
};

const preferred = navigator.languages.map((tag) => tag.slice(0, 2)).find((code) => ["cs", "sk", "en"].includes(code));
export const language = localStorage.getItem("tridic.language") ?? (["cs", "sk"].includes(preferred) ? "cs" : "en");
const side = language === "cs" ? 1 : 0;

export const number = (value) => value.toLocaleString(language);
export const percent = (share) => (Math.round(share * 100) / 100).toLocaleString(language, { style: "percent" });
// No model is quite sure, so none may claim 100%.
export const confidence = (share) => percent(Math.min(share, 0.99));
export const nameOf = (column) => (Object.hasOwn(NAMES, column) ? NAMES[column][side] : column);
export const phrase = (english) => (side && Object.hasOwn(CZECH_PHRASES, english) ? CZECH_PHRASES[english] : english);

export function say(key, values = {}) {
  const forms = WORDS[key][side];
  const text = typeof forms === "string" ? forms : (forms[new Intl.PluralRules(language).select(values.count)] ?? forms.other);
  return text.replace(/{(\w+)}/g, (_, name) => (typeof values[name] === "number" ? number(values[name]) : values[name]));
}
