// The keyboard. A key presses the control with that data-key: the current item's first, else the page's.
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
  { keys: ["u"], does: "Undo the last decision" },
  { keys: ["]"], does: "Next page" },
  { keys: ["i"], does: "Go to the inbox", run: () => location.assign("/") },
  { keys: ["/"], does: "Search", run: search },
  { keys: ["?"], does: "This help", run: showHelp },
];

const items = () => [...document.querySelectorAll("[data-item]")];
const current = () => document.querySelector("[data-item].current");

function select(item) {
  current()?.classList.remove("current");
  item.classList.add("current");
}

export function move(step) {
  const list = items();
  const wanted = list.indexOf(current()) + step;
  const next = list[Math.max(0, Math.min(list.length - 1, wanted))];
  if (!next) return;
  next.focus({ preventScroll: true });
  select(next);
  next.scrollIntoView({ block: "nearest" });
}

function press(key) {
  const selector = `[data-key="${key}"]:not(:disabled)`;
  const ofItem = current()?.querySelector(selector);
  const ofPage = [...document.querySelectorAll(selector)].find((found) => !found.closest("[data-item]"));
  const control = ofItem ?? ofPage;
  if (!control) return false;
  if (control.matches("textarea, input:not([type=radio], [type=checkbox])")) control.focus();
  else control.click();
  if ("advances" in control.dataset) move(1);
  return true;
}

function search() {
  if (!press("/")) document.querySelector("[data-go=search]").click();
}

export function showHelp() {
  const dialog = document.getElementById("help");
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const lines = [
    ...KEYS,
    { keys: ["Esc"], does: "Leave a field" },
    { keys: ["Ctrl", "Enter"], does: "Save from within a field" },
  ];
  dialog.querySelector("dl").replaceChildren(
    ...lines.flatMap(({ keys, does }) => {
      const term = element("dt");
      term.append(...keys.map((key) => element("kbd", key)));
      return [term, element("dd", does)];
    }),
  );
  dialog.showModal();
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (document.querySelector("dialog[open]")) return;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  const isTyping = target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
  if (key === "Escape") {
    target.closest("details.menu[open]")?.removeAttribute("open");
    const item = target.closest("[data-item]");
    if (item) item.focus();
    else target.blur();
  } else if (key === "Enter" && (event.ctrlKey || event.metaKey)) {
    target.form?.requestSubmit(target.form.querySelector(".primary"));
  } else if (key === "Enter" && target.matches("[data-item]")) {
    press("o");
  } else if (!hasModifier && !isTyping) {
    const entry = KEYS.find(({ keys }) => keys.includes(key));
    if (!entry) return;
    event.preventDefault();
    // Only movement repeats: a key held down must not decide a whole list.
    if (event.repeat && !entry.repeats) return;
    if (entry.run) entry.run();
    else press(key);
  }
});

document.addEventListener("focusin", ({ target }) => {
  const item = target.closest("[data-item]");
  if (item) select(item);
});

// After a decision the page loads again. The item that moved up into the same place is then the current one.
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.requestConfig.verb !== "post") return;
  sessionStorage.place = JSON.stringify([location.href, items().indexOf(current())]);
});
const [page, place] = JSON.parse(sessionStorage.place ?? "[]");
sessionStorage.removeItem("place");
let first = document.querySelector("[data-start] [data-item]");
if (page === location.href && place >= 0) first = items()[place] ?? items().at(-1);
if (first) select(first);
