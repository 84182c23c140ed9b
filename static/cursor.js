// The keyboard's cursor. It stays on an item, and only the person's own keys and clicks move it.
import { isInView } from "./steady.js";

export const items = () => [...document.querySelectorAll("[data-item]")];
export const current = () => document.querySelector("[data-item].current");

export function select(item) {
  current()?.classList.remove("current");
  item?.classList.add("current");
}

export function goTo(item) {
  item.focus({ preventScroll: true });
  select(item);
  item.scrollIntoView({ block: "nearest" });
}

export function move(step) {
  const list = items();
  const at = list.indexOf(current());
  const ahead = step > 0 ? list.slice(at + 1) : list.slice(0, Math.max(at, 0)).reverse();
  const isOpen = (item) => !item.matches(".settled");
  let next = ahead.find(isOpen) ?? current();
  // After scrolling away from the cursor, a person goes on from what they see.
  if (!current() || !isInView(current())) next = list.filter(isOpen).find(isInView) ?? next;
  if (next) goTo(next);
}

// Moves on from a decided item to the next that was there already. An arrival has to be chosen.
export function advance({ scroll }) {
  const list = items();
  const next = list.slice(list.indexOf(current()) + 1).find((item) => !item.matches(".settled, .arrived"));
  if (next && scroll) goTo(next);
  else if (next) select(next);
}

// The current item and those after it.
const fromCursor = () => (current() ? items().slice(items().indexOf(current())) : []);

// Call this before the items are drawn again, and its result afterwards.
export function holdCursor() {
  const from = fromCursor();
  return () => {
    const successors = from.map((item) => (item.isConnected ? item : item.id && document.getElementById(item.id)));
    select(successors.find(Boolean));
  };
}

document.addEventListener("focusin", ({ target }) => {
  const item = target.closest("[data-item]");
  if (!item) return;
  select(item);
  // Someone who goes to an arrival has seen that there are some.
  if (item.matches(".arrived")) for (const each of items()) each.classList.remove("arrived");
});

// After Back or a reload, the cursor is on its item again, or on the next that is still there.
addEventListener("pagehide", () => {
  sessionStorage[`cursor ${location.pathname}`] = JSON.stringify(fromCursor().map((item) => item.id));
});

function startingItem() {
  const isReturn = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  const remembered = isReturn && sessionStorage[`cursor ${location.pathname}`];
  if (!remembered) return document.querySelector("[data-start] [data-item]");
  return JSON.parse(remembered)
    .map((id) => id && document.getElementById(id))
    .find(Boolean);
}

select(startingItem() || null);
