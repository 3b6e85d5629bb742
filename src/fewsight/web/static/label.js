import { $, call, el, percent } from "./common.js";

const DIGITS = "1234567890";
let state = null;
let cursor = 0;
let queue = Promise.resolve();

const isOpen = (item) => item.label === null && !item.skipped;
const current = () => state.items[cursor];
const say = (text) => ($("message").textContent = text);
const picture = (item) => item.has_image && el("img", { src: `/${state.run}/pictures/${item.id}`, alt: "" });

// Actions run one at a time, and the page changes only once the server has the answer on disk.
function act(action) {
  queue = queue.then(action).catch((error) => say(error.message));
}

async function post(name, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const next = await call(`/${state.run}/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
  say("");
  show(next, name !== "add-class");
}

const label = (item, name) => item && post("answers", { [item.id]: name });
const confirm = (item) => item?.guess !== undefined && label(item, item.label ?? item.guess);
const undo = () => post("undo");

function confirmPage() {
  const guessed = state.items.filter((item) => isOpen(item) && item.guess !== undefined);
  return guessed.length && post("answers", Object.fromEntries(guessed.map((i) => [i.id, i.guess])));
}

async function save() {
  await post("save");
  say(`Saved the model in ${state.model}.`);
}

function show(next, advance) {
  const ids = (s) => String(s?.items.map((item) => item.id));
  const reopened = next.items.findIndex((item) => isOpen(item) && !state?.items.some((old) => old.id === item.id && isOpen(old)));
  const onward = next.items.findIndex((item, index) => index >= cursor && isOpen(item));
  if (advance || ids(next) !== ids(state)) {
    cursor = [reopened, onward, next.items.findIndex(isOpen), 0].find((index) => index >= 0);
  }
  state = next;
  showProgress();
  $("classes").replaceChildren(...state.classes.map(classRow));
  $("class-names").replaceChildren(...state.classes.map(({ name }) => el("option", { value: name })));
  $("items").replaceChildren(...state.items.map(card));
  $("suspects").replaceChildren(...state.suspects.map(suspect));
  $("suspect-list").hidden = !state.suspects.length;
  $("undo").disabled = !state.can_undo;
  $("save").disabled = $("confirm").disabled = state.classes.length < 2;
  move(0);
}

function showProgress({ labelled, embedded, total, unreadable, spot_checks: checks, failure } = state) {
  const reading = embedded < total ? ` Read ${embedded} so far.` : "";
  const bad = unreadable ? ` ${unreadable} cannot be read.` : "";
  $("progress").textContent = `${labelled} of ${total} labelled, and saved in ${state.file}.${reading}${bad}`;
  const [low, high] = checks.interval.map(percent);
  $("checks").textContent = checks.of < 4
    ? "Items are picked for being hard, so the guesses here look worse than the model is. Random spot checks will measure it."
    : `The model got ${checks.count} of its last ${checks.of} random spot checks right (${low} to ${high}). The other items are picked for being hard.`;
  $("empty").textContent = state.items.length ? "" : embedded < total ? "Reading your items…" : "Nothing is left to label.";
  if (failure) say(failure);
  else if (state.classes.length < 2) say("Add at least two classes on the left to start.");
}

function classRow({ name, count }, index) {
  const key = index < DIGITS.length && el("kbd", {}, DIGITS[index]);
  const assign = el("button", { className: "name", onclick: () => act(() => label(current(), name)) },
    key, el("span", { className: "name" }, name), el("small", {}, String(count)));
  const remove = !count && el("button", { ariaLabel: `Remove ${name}`, onclick: () => act(() => post("remove-class", { name })) }, "×");
  return el("div", {}, assign, remove);
}

function card(item, index) {
  const answer = (name) => act(() => ((cursor = index), label(item, name)));
  const button = el("button", { tabIndex: -1, disabled: (item.label ?? item.guess) === undefined, onclick: () => answer(item.label ?? item.guess) });
  if (item.label !== null) button.append(`✓ ${item.label}`);
  else if (item.skipped) button.append("Skipped");
  else if (item.guess === undefined) button.append("No guess yet");
  else button.append(el("b", {}, item.guess), " ", el("small", { className: item.unfamiliar ? "odd" : "" }, item.unfamiliar ? "unfamiliar" : percent(item.confidence)));
  const choices = [null, ...state.classes.map(({ name }) => name)];
  const other = el("select", { tabIndex: -1, ariaLabel: "Another class", onchange: () => answer(choices[other.selectedIndex - 1]) },
    el("option", { hidden: true }), ...choices.map((name) => el("option", {}, name ?? "Skip")));
  const className = `card ${item.label !== null ? "labelled" : item.skipped ? "skipped" : ""}`;
  return el("div", { className, onmousedown: () => move(index - cursor) },
    picture(item), item.text && el("p", { title: item.text }, item.text), el("footer", {}, button, other));
}

function suspect(item) {
  const fix = el("button", { onclick: () => act(() => label(item, item.guess)) }, `Make it ${item.guess}`);
  return el("div", { className: "suspect" }, picture(item), el("div", {}, el("div", {}, `${item.label} ${item.text.slice(0, 40)}`), fix));
}

function move(by) {
  cursor = Math.max(0, Math.min(state.items.length - 1, cursor + by));
  [...$("items").children].forEach((element, index) => element.classList.toggle("current", index === cursor));
  $("items").children[cursor]?.scrollIntoView({ block: "nearest" });
}

const columns = () => getComputedStyle($("items")).gridTemplateColumns.split(" ").length;
const KEYS = {
  enter: () => confirm(current()),
  s: () => label(current(), null),
  a: confirmPage,
  u: undo,
  m: save,
  arrowleft: () => move(-1),
  arrowright: () => move(1),
  arrowup: () => move(-columns()),
  arrowdown: () => move(columns()),
  ...Object.fromEntries([...DIGITS].map((key, i) => [key, () => state.classes[i] && label(current(), state.classes[i].name)])),
};

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (key === "escape") return event.target.blur();
  const busy = event.target.matches("input, select") || (key === "enter" && event.target.matches("button"));
  if (busy || event.ctrlKey || event.metaKey || event.altKey || !(key === "/" || key in KEYS)) return;
  event.preventDefault();
  if (key === "/") $("class-name").focus();
  // A held key must not label items that nobody has seen.
  else if (!event.repeat || key.startsWith("arrow")) act(KEYS[key]);
});

// A known name labels the current item. A new one adds a class.
$("class-form").onsubmit = (event) => {
  event.preventDefault();
  const name = $("class-name").value.trim();
  const known = state.classes.find((c) => c.name.toLowerCase() === name.toLowerCase());
  $("class-name").value = "";
  if (known || !name) $("class-name").blur();
  if (name) act(() => (known ? label(current(), known.name) : post("add-class", { name })));
};
for (const [id, action] of Object.entries({ undo, save, confirm: confirmPage })) {
  $(id).onclick = () => ($(id).blur(), act(action));
}

async function refresh() {
  const next = await call("/state");
  // Redrawing the cards under the user's hand would close an open menu.
  if (!state?.items.length || next.run !== state.run) show(next, true);
  else showProgress(next);
  if (next.embedded < next.total || !next.items.length) setTimeout(() => act(refresh), 1000);
}
act(refresh);
