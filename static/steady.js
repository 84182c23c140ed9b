// Keeps what a person is aiming at in its place, and stops a key or a click that was meant for something else.
import { showNotice } from "./messages.js";

// For this many milliseconds after the page has changed, a repeated key or click may be meant for what was there.
const REACTION = 1500;
// A pointer that moves this many pixels has been aimed anew.
const AIMED = 6;

let pointer = null;
// The click or the key that sent the latest form, while it has not been followed by other input.
let lastAction = null;
// A place or a key that decides nothing for the moment. It outlives a page load.
let blocked = JSON.parse(sessionStorage.blocked ?? "null");
sessionStorage.removeItem("blocked");
if (blocked) blocked.until = Date.now() + REACTION;

const isNear = (place, { clientX, clientY }) => Math.hypot(place.x - clientX, place.y - clientY) < AIMED;
const underPointer = (selector) => pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(selector);

export const isPointedAt = (container) => container.contains(underPointer("*"));

function heightInView(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0);
}

const isPartlyInView = (node) => heightInView(node) > 0;

// An item is in view if nearly all of it shows, or if it fills half of the window.
export const isInView = (item) => heightInView(item) >= Math.min(0.8 * item.offsetHeight, innerHeight / 2);

// What a click at the pointer's place would send.
function aim() {
  const button = underPointer("button");
  return button?.form ? `${button.form.getAttribute("action")} ${button.name}=${button.value}` : "";
}

function findAnchor() {
  const focused = document.activeElement.closest("#main :is(textarea, input)");
  const waiting = [...document.querySelectorAll("[data-live] > :not(.settled)")].find(isPartlyInView);
  const candidates = [underPointer("#main :is([data-item], form, button, a)"), focused, waiting];
  return candidates.find((candidate) => candidate && isPartlyInView(candidate));
}

function scrollDown(distance) {
  const room = document.documentElement.scrollHeight - innerHeight - scrollY;
  if (distance > room) document.body.style.minHeight = `${scrollY + innerHeight + distance}px`;
  scrollBy(0, distance);
}

// Call this before a change to the page, and its result afterwards.
export function holdStill() {
  const anchor = findAnchor();
  const top = anchor?.getBoundingClientRect().top;
  const aimedAt = aim();
  return () => {
    const now = anchor?.isConnected ? anchor : anchor?.id && document.getElementById(anchor.id);
    const distance = now ? now.getBoundingClientRect().top - top : 0;
    if (Math.abs(distance) >= 1) scrollDown(distance);
    if (aim() && aim() !== aimedAt) blocked = { ...blocked, place: pointer, until: Date.now() + REACTION };
  };
}

export function steadily(change) {
  const release = holdStill();
  change();
  release();
}

// Call this when a form's answer is about to put other controls in the place of the one that sent it.
export function blockRepeat({ acrossLoad = false } = {}) {
  if (!lastAction) return;
  blocked = { ...lastAction, until: Date.now() + REACTION };
  if (acrossLoad) sessionStorage.blocked = JSON.stringify(blocked);
}

// Notes a key that is about to press a control, and says whether it may.
export function allowsKey(key, { mayRepeat }) {
  const isRepeat = blocked?.key === key && Date.now() < blocked.until;
  blocked = null;
  lastAction = mayRepeat ? null : { key };
  if (isRepeat) showNotice(`That “${key}” did nothing, since the page had just changed. Look, and press it again.`);
  return !isRepeat;
}

function guardClick(event) {
  const button = event.target.closest("button");
  // A click that comes from the keyboard has no count.
  if (!event.detail || button?.type !== "submit" || button.form?.method !== "post") return;
  if (blocked?.place && isNear(blocked.place, event) && Date.now() < blocked.until) {
    event.preventDefault();
    const isDoubleClick = event.detail > 1;
    if (!isDoubleClick) showNotice("That click did nothing, since the page had just changed. Look, and click again.");
  } else {
    lastAction = { place: { x: event.clientX, y: event.clientY } };
  }
}

function forgetAction() {
  blocked = null;
  lastAction = null;
}

document.addEventListener("click", guardClick, true);
document.addEventListener("input", forgetAction);
document.addEventListener("pointermove", (event) => {
  if (event.pointerType !== "mouse") return;
  pointer = { x: event.clientX, y: event.clientY };
  if (blocked?.place && !isNear(blocked.place, event)) blocked = null;
});
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
