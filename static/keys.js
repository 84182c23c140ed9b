// The keyboard. A key presses the control with that data-key: the current item's first, else the page's.
import { advance, current, move } from "./cursor.js";
import { isLeaving } from "./forms.js";
import { element, showNotice } from "./messages.js";
import { inTurn, isTextField } from "./redraw.js";
import { allowsKey, isInView } from "./steady.js";

// A shortcut that comes this many milliseconds after a letter that is none is taken for part of a word.
const TYPING = 800;

const KEYS = [
  { keys: ["j", "n"], does: "Next item or hunk", run: () => move(1), repeats: true },
  { keys: ["k", "p"], does: "Previous item or hunk", run: () => move(-1), repeats: true },
  { keys: ["o"], does: "Open the item" },
  { keys: ["a"], does: "Accept, allow or let in" },
  { keys: ["r"], does: "Reject, deny or keep out" },
  { keys: ["1", "2"], does: "In a conflict, choose the fact that stands" },
  { keys: ["e"], does: "Edit" },
  { keys: ["x"], does: "Select a fact" },
  { keys: ["A"], does: "Accept every unflagged hunk" },
  { keys: ["s"], does: "Apply the choices and move on" },
  { keys: ["v"], does: "Unified or split diff" },
  { keys: ["u"], does: "Undo the last decision", run: () => inTurn(undo) },
  { keys: ["g"], does: "Show the items that have arrived" },
  { keys: ["]"], does: "Next page" },
  { keys: ["i"], does: "Go to the inbox", run: () => document.querySelector("[data-go=inbox]").click() },
  { keys: ["/"], does: "Search", run: search },
  { keys: ["?"], does: "This help", run: showHelp },
];

// These keys decide the current item, so a person has to be told when they do not.
const DECIDING = ["a", "r", "1", "2"];

let typedAt = -Infinity;

function controlFor(key) {
  const selector = `[data-key="${key}"]:not(:disabled)`;
  const ofPage = [...document.querySelectorAll(selector)].find((found) => !found.closest("[data-item]"));
  return current()?.querySelector(selector) ?? ofPage;
}

function explainMissing(key) {
  if (!DECIDING.includes(key) || !document.querySelector("[data-live] > li, .hunk")) return;
  if (!current()) showNotice(`“${key}” did nothing, since no item is chosen. “j” chooses one.`);
  else if (current().matches(".settled")) showNotice(`“${key}” did nothing, since this item no longer waits.`);
  else showNotice(`“${key}” does nothing for this item.`);
}

function press(key) {
  const control = controlFor(key);
  if (!control) {
    explainMissing(key);
    return false;
  }
  const item = control.closest("[data-item]");
  if (item && !isInView(item)) {
    item.scrollIntoView({ block: "nearest" });
    showNotice(`“${key}” did nothing, since the chosen item was out of sight. Here it is.`);
  } else if (isTextField(control)) {
    control.focus();
  } else if (allowsKey(key, { mayRepeat: Boolean(item) })) {
    control.click();
    if ("advances" in control.dataset) advance({ scroll: true });
  }
  return true;
}

// This waits for its turn, so that it takes back the decision just before it, and no earlier one.
function undo() {
  const button = controlFor("u");
  if (button) button.click();
  else showNotice("There is nothing to undo here. Activity lists the earlier changes.");
}

function runShortcut(event) {
  const { key, timeStamp } = event;
  const entry = KEYS.find(({ keys }) => keys.includes(key));
  const isMidWord = timeStamp - typedAt < TYPING;
  if (/^\p{L}$/u.test(key) && (!entry || isMidWord)) typedAt = timeStamp;
  if (!entry) return;
  event.preventDefault();
  // Only movement repeats: a key held down must not decide a whole list.
  if (event.repeat && !entry.repeats) return;
  // Letters that are typed while an editor loads are meant for it.
  if (document.querySelector("[data-key].htmx-request")) return;
  if (isLeaving) sessionStorage.missedKey = key;
  else if (isMidWord) showNotice("That looked like typing, so it was not taken for shortcuts. No field has the focus.");
  else if (entry.run) entry.run();
  else press(key);
}

function search() {
  if (!press("/")) document.querySelector("[data-go=search]").click();
}

export function showHelp() {
  const dialog = document.getElementById("help");
  const lines = [
    ...KEYS,
    { keys: ["Esc"], does: "Leave a field" },
    { keys: ["Ctrl", "Enter"], does: "Save from within a field" },
  ];
  dialog.querySelector("dl").replaceChildren(
    ...lines.flatMap(({ keys, does }) => {
      const term = element("dt");
      term.append(...keys.map((key) => element("kbd", { textContent: key })));
      return [term, element("dd", { textContent: does })];
    }),
  );
  dialog.showModal();
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (document.querySelector("dialog[open]")) return;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (key === "Escape") {
    target.closest("details.menu[open]")?.removeAttribute("open");
    const item = target.closest("[data-item]");
    if (item) item.focus();
    else target.blur();
  } else if (key === "Enter" && (event.ctrlKey || event.metaKey)) {
    // In a field that goes with either decision, such as a message to the agent, the key must not choose one.
    const hasChoice = target.form?.querySelectorAll("button[name=decision]").length > 1;
    if (hasChoice) showNotice("This form has two answers. Press Esc to leave the field, then “a” or “r”.");
    else target.form?.requestSubmit(target.form.querySelector(".primary"));
  } else if (key === "Enter" && target.matches("[data-item]")) {
    press("o");
  } else if (!hasModifier && !isTextField(target)) {
    runShortcut(event);
  }
});

if (sessionStorage.missedKey) showNotice(`“${sessionStorage.missedKey}” did nothing, since this page was still loading.`);
sessionStorage.removeItem("missedKey");
