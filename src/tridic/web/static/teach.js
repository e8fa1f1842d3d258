// Teaching the model what was checked, its scores before and after, and the way back.
import { allSaved, button, byId, call, fill, make } from "./page.js";
import { language, percent, say } from "./words.js";

function scores({ time, checks, unseen, accuracy, is_tried }) {
  const line = (key, { rows, before, after }) => say(key, { count: rows, before: before === null ? "—" : percent(before), after: percent(after) });
  return [
    make("strong", {}, say("taughtAt", { time: new Date(time).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" }) })),
    checks && line("scoreOnChecks", checks),
    !is_tried ? say("trying") : unseen ? line("scoreOnUnseen", unseen) : checks && say("tooFewToScore"),
    accuracy !== null && say("scoreHeldOut", { share: percent(accuracy) }),
  ];
}

// `onChange` is called once the server has another model.
export async function setUpTeaching(onChange) {
  const change = async (method) => {
    if (byId("teach").ariaBusy) return;
    byId("teach").ariaBusy = "true";
    fill(byId("taught"), make("span", {}, say("teaching")), make("progress", { ariaLabel: say("teaching") }));
    byId("taught").hidden = false;
    scrollTo(0, 0);
    try {
      await allSaved();
      state = await call(method, "teaching");
      await onChange();
    } finally {
      byId("teach").ariaBusy = null;
      show();
    }
    await tryModel();
  };
  // The trial is a second training, so the model is in use before it ends.
  const tryModel = async () => {
    const untried = state;
    if (!untried.latest || untried.latest.is_tried) return;
    const tried = await call("POST", "teaching/trial");
    if (state !== untried || byId("teach").ariaBusy) return;
    state = { ...tried, notes: untried.notes };
    show();
  };
  const show = () => {
    byId("teach").hidden = !state.can_teach;
    byId("taught").hidden = !state.latest;
    const back = state.can_go_back && button("plain", () => change("DELETE").then(() => byId("teach").focus()), say("goBack"));
    if (state.latest) fill(byId("taught"), [...scores(state.latest), ...state.notes].filter(Boolean).map((one) => make("span", {}, one)), back);
  };
  let state = await call("GET", "teaching");
  byId("teach").onclick = () => change("POST");
  show();
  await tryModel();
}
