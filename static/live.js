// A list of items that wait for a decision, in the inbox or on a run's page.
// A row never moves and is never swapped for another. Once decided, it stays in its place and says so.
import { advance, current, goTo, select } from "./cursor.js";
import { clearProblems, element } from "./messages.js";
import { every, fetchPage, hasFieldInUse, inTurn, isTextField, parse, request } from "./redraw.js";
import { isPointedAt, steadily } from "./steady.js";

// On a run's page, decided rows go after this many milliseconds, since the transcript has them.
const LINGER = 4000;
// The server is asked about this many rows at most, the last ones.
const WATCHED = 100;

const list = document.querySelector("[data-live]");
const rows = () => [...list.children];
const openRows = () => rows().filter((row) => !row.matches(".settled"));
const toRow = (html) => parse(html).querySelector("li");

export const liveRowOf = (node) => node.closest("[data-live] > li");

// The rows that a form decides: its own, or those that hold its fields.
export function rowsDecidedBy(form) {
  const fields = [form, ...form.elements].filter((field) => !field.disabled);
  return [...new Set(fields.map(liveRowOf))].filter(Boolean);
}

export function setNote(row, text) {
  row.querySelector(".outcome")?.remove();
  row.append(element("p", { className: "outcome", role: "status", textContent: text }));
}

export function settle(row, text) {
  row.classList.add("settled");
  row.dataset.settledAt = Date.now();
  for (const button of row.querySelectorAll("button")) button.disabled = true;
  setNote(row, text);
}

export function unsettle(row, text) {
  row.classList.remove("settled");
  for (const button of row.querySelectorAll("button")) button.disabled = false;
  setNote(row, text);
}

// A row is settled as its form is sent, so the next key finds the next item however slow the server is.
export function beginDecision(row, button) {
  const isTyping = isTextField(document.activeElement);
  const byKeyboard = !button?.matches(":hover") || document.activeElement !== button;
  select(row);
  settle(row, "Sending…");
  if (!isTyping && !button?.matches("[data-partial]")) advance({ scroll: byKeyboard });
}

function replaceRow(row, html) {
  const fresh = toRow(html);
  // A shorter row would pull up those below it.
  fresh.style.minHeight = `${row.getBoundingClientRect().height}px`;
  if (row === current()) fresh.classList.add("current");
  row.replaceWith(fresh);
  return fresh;
}

function append(html) {
  const row = toRow(html);
  row.classList.add("arrived");
  list.append(row);
}

// "Accept unflagged" covers only the open rows that the person has been shown.
function countAcceptable() {
  const form = document.getElementById("accept-all");
  if (!form) return;
  let count = 0;
  for (const field of list.querySelectorAll("[form=accept-all]")) {
    field.disabled = liveRowOf(field).matches(".settled, .arrived");
    if (!field.disabled) count += Number(field.dataset.hunks);
  }
  form.querySelector("span").textContent = `${count} unflagged hunk${count === 1 ? "" : "s"}`;
  form.querySelector("button").disabled = count === 0;
}

function announce(unshown, { count }) {
  const button = document.getElementById("show-waiting");
  if (!button) return;
  button.hidden = button.disabled = unshown === 0;
  button.querySelector("span").textContent = `Show ${unshown} new or changed item${unshown === 1 ? "" : "s"}`;
  const done = document.getElementById("page-done");
  done.hidden = rows().length === 0 || openRows().length > 0;
  done.querySelector("h2").textContent = count ? `This page is done. Still waiting: ${count}` : "All done";
  done.querySelector("p").hidden = !count;
  if (rows().length) document.getElementById("nothing-waits")?.remove();
}

// What was typed in a row stays a draft until the person has sent it.
const holdsDraft = (row) => hasFieldInUse(row) && (!row.matches(".decided") || row.contains(document.activeElement));

function clearLingering() {
  if (!("appends" in list.dataset) || openRows().length || isPointedAt(list)) return;
  for (const row of rows()) {
    if (Date.now() - row.dataset.settledAt > LINGER && !holdsDraft(row)) row.remove();
  }
}

// `own` are the ids of the rows that the person has just acted on. Only those are drawn again.
function apply(updates, own) {
  const takesArrivals = "appends" in list.dataset || openRows().length === 0;
  let unshown = 0;
  for (const [id, note] of Object.entries(updates.notes)) {
    const row = document.getElementById(id);
    if (!row.matches(".settled") && !(own.includes(id) && updates.rows[id])) settle(row, note);
  }
  for (const [id, html] of Object.entries(updates.rows)) {
    const row = document.getElementById(id);
    if (row?.matches(".sending")) continue;
    if (row && own.includes(id)) {
      replaceRow(row, html);
    } else if (takesArrivals) {
      // The earlier version keeps its place, and the item goes on in a new row.
      row?.removeAttribute("id");
      append(html);
    } else {
      unshown += 1;
    }
  }
  clearLingering();
  countAcceptable();
  announce(unshown, updates);
  document.getElementById("inbox-count").textContent = updates.count;
  document.dispatchEvent(new Event("redrawn"));
}

export async function update(own = []) {
  if (!list) return;
  const url = new URL(list.dataset.live, location.href);
  const watched = rows().filter((row) => row.id);
  for (const row of watched.slice(-WATCHED)) {
    // A settled row names no version, so the server sends its item again if that waits once more.
    url.searchParams.append("shown", `${row.id}:${row.matches(".settled") ? "" : row.dataset.version}`);
  }
  const response = await request(url);
  if (response.status !== 200) return;
  const updates = await response.json();
  steadily(() => apply(updates, own));
}

// An item that the person has brought back, or decided in part, takes the cursor.
export function returnTo(ids) {
  const row = ids.map((id) => document.getElementById(id)).find((each) => each?.matches(":not(.settled)"));
  if (row) goTo(row);
}

// Draws the list as it is now, when the person asks for that. Rows that are in use stay as they are.
export async function showWaiting() {
  const page = await fetchPage();
  if (!page) return location.reload();
  const fresh = page.querySelector("[data-live]");
  const shown = new Set(openRows().map((row) => row.id));
  const wasOn = current()?.id;
  const inUse = openRows().filter(hasFieldInUse);
  const kept = new Map(inUse.map((row) => [row.id, row]));
  const listed = [...fresh.children].map((row) => kept.get(row.id) ?? row);
  list.replaceChildren(...new Set([...listed, ...inUse]));
  list.dataset.live = fresh.dataset.live;
  document.getElementById("inbox-pager").replaceWith(page.getElementById("inbox-pager"));
  for (const row of rows()) row.classList.toggle("new", !shown.has(row.id));
  // The new items come into view, but the cursor stays with those that were there.
  select(rows().find((row) => row.id === wasOn && shown.has(row.id)) ?? list.querySelector("li[id]:not(.new)"));
  list.querySelector("li.new")?.scrollIntoView({ block: "nearest" });
  clearProblems();
  await update();
}

if (list) every(1000 * Number(list.dataset.seconds), () => inTurn(update));
