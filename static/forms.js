// Sends POST forms in the background, so that a failure leaves what was typed, and a success leaves other drafts.
import { beginDecision, liveRowOf, returnTo, rowsDecidedBy, setNote, settle, unsettle, update } from "./live.js";
import { clearAnswers, clearProblems, showAnswer, showError } from "./messages.js";
import { fetchPage, focusedField, inTurn, parse, redraw, request } from "./redraw.js";
import { blockRepeat } from "./steady.js";

export const UNREACHABLE = "The server cannot be reached. Nothing that you typed is lost; try again.";

// A message has been read after this many milliseconds.
const READING = 5000;

// The ids of the rows that the latest form decided. An undo brings these back.
let lastDecided = [];
// Whether the browser has been sent to another page.
export let isLeaving = false;

export function errorText(status, type, text) {
  return type?.startsWith("text/plain") ? text : `The server answered ${status}. Nothing that you typed is lost.`;
}

// Signing in again in another tab changes the CSRF token.
export const csrfToken = () => document.cookie.match(/(?:^|; )memoryhub_csrf=(\w+)/)?.[1];

function bodyOf(form, button) {
  const fields = new FormData(form, button);
  if (csrfToken()) fields.set("csrfmiddlewaretoken", csrfToken());
  return form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
}

// A form that stays on the page is a new form from here on, so that it can be sent with the same values again.
function renew(form) {
  form.elements.form_id.value = crypto.getRandomValues(new BigUint64Array(2)).join("-");
}

async function post(form, body) {
  const response = await request(form.getAttribute("action") || location.href, { method: "POST", body }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  const text = await response.text();
  if (!response.ok) throw new Error(errorText(response.status, response.headers.get("Content-Type"), text));
  return { page: parse(text), headers: response.headers };
}

function leaveFor(url) {
  isLeaving = true;
  blockRepeat({ acrossLoad: true });
  sessionStorage.focus = focusedField();
  location.assign(url);
}

// The server has answered with a page, such as one that shows a new token or asks to confirm.
function showPage(page, form) {
  blockRepeat();
  redraw(page, form);
  const revealed = document.querySelector("#main [data-reveal]");
  revealed?.focus({ preventScroll: true });
  revealed?.scrollIntoView({ block: "nearest" });
}

async function showDecided(message, form, rows) {
  const row = liveRowOf(form);
  if (row) {
    setNote(row, message);
    row.classList.add("decided");
  } else {
    for (const each of rows) settle(each, "Accepted the unflagged hunks.");
  }
  lastDecided = rows.map((each) => each.id);
  blockRepeat();
  await update(lastDecided);
}

async function showUndone(ids) {
  await update(ids);
  returnTo(ids);
}

async function showRedrawn(form) {
  const fresh = await fetchPage().catch(() => null);
  if (!fresh) return location.reload();
  blockRepeat();
  redraw(fresh, form);
}

async function send(form, body, rows, undone) {
  const { page, headers } = await post(form, body);
  clearAnswers();
  if (headers.has("HX-Redirect")) return leaveFor(headers.get("HX-Redirect"));
  renew(form);
  if (!headers.has("HX-Refresh")) return showPage(page, form);
  const message = showAnswer(page);
  for (const row of rows) row.classList.remove("sending");
  // The form has done its work, so a failure from here on must not be reported as the form's.
  if (rows.length) await showDecided(message, form, rows).catch(() => {});
  else if (undone) await showUndone(undone).catch(() => {});
  else await showRedrawn(form);
}

async function submit(form, button) {
  const body = bodyOf(form, button);
  const rows = rowsDecidedBy(form);
  const row = liveRowOf(form);
  const undone = form.closest(".toast") && document.querySelector("[data-live]") ? lastDecided : null;
  // A problem stays on screen through a quick run of decisions.
  clearProblems({ olderThan: row ? READING : 0 });
  if (row) beginDecision(row, button);
  const busy = [form, button, row].filter(Boolean);
  for (const each of busy) each.classList.add("sending");
  try {
    await inTurn(() => send(form, body, rows, undone));
  } catch (error) {
    // After a decision that failed, the key for undo must not take back the one before it.
    if (row) clearAnswers();
    if (row) unsettle(row, `Not done. ${error.message}`);
    showError(error.message);
  }
  if (!isLeaving) for (const each of busy) each.classList.remove("sending");
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  const isRepeat = (event.submitter ?? form).matches(".sending");
  if (isRepeat || isLeaving || liveRowOf(form)?.matches(".settled")) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  submit(form, event.submitter);
});

// A page that the Back button brings out of the browser's memory has forms that were sent, and old items.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// Someone who sends a message from a field goes on typing in it, also if that has led to another page.
if (sessionStorage.focus) document.querySelector(sessionStorage.focus)?.focus();
sessionStorage.removeItem("focus");
