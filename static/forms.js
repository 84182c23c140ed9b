// Sends POST forms in the background, so that a failure leaves what was typed, and a success leaves other drafts.
import { beginDecision, liveRowOf, returnTo, rowsDecidedBy, setNote, settle, unsettle, update } from "./live.js";
import { clearAnswers, clearProblems, showAnswer, showError } from "./messages.js";
import { fetchPage, focusedField, inTurn, parse, redraw, request } from "./redraw.js";
import { blockRepeat } from "./steady.js";

export const UNREACHABLE = "The server cannot be reached. Nothing that you typed is lost; try again.";

// The ids of the rows that the latest form decided. An undo brings these back.
let lastDecided = [];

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
  const isUndo = rows.length === 0;
  const own = isUndo ? lastDecided : rows.map((row) => row.id);
  lastDecided = isUndo ? [] : own;
  const row = liveRowOf(form);
  if (row) {
    setNote(row, message);
    row.classList.add("decided");
  } else {
    for (const each of rows) settle(each, "Accepted the unflagged hunks.");
  }
  blockRepeat();
  await update(own);
  if (isUndo) returnTo(own);
}

async function send(form, body, rows) {
  const isUndo = Boolean(form.closest(".toast"));
  const { page, headers } = await post(form, body);
  if (headers.has("HX-Redirect")) {
    leaveFor(headers.get("HX-Redirect"));
    return "leaving";
  }
  clearAnswers();
  renew(form);
  if (!headers.has("HX-Refresh")) return showPage(page, form);
  const message = showAnswer(page);
  for (const row of rows) row.classList.remove("sending");
  // From here on the form has done its work, so a failure must not be reported as the form's.
  if (rows.length || (isUndo && document.querySelector("[data-live]"))) {
    return showDecided(message, form, rows).catch(() => {});
  }
  const fresh = await fetchPage().catch(() => null);
  if (!fresh) return location.reload();
  blockRepeat();
  redraw(fresh, form);
}

async function submit(form, button) {
  const body = bodyOf(form, button);
  const rows = rowsDecidedBy(form);
  const row = liveRowOf(form);
  // A problem stays on screen through a quick run of decisions.
  if (!row || row.querySelector(".outcome")) clearProblems();
  if (row) beginDecision(row, button);
  row?.classList.add("sending");
  form.classList.add("sending");
  let outcome;
  try {
    outcome = await inTurn(() => send(form, body, rows));
  } catch (error) {
    // After a decision that failed, the key for undo must not take back the one before it.
    if (row) clearAnswers();
    showError(error.message);
    if (row) unsettle(row, `Not done. ${error.message}`);
  }
  row?.classList.remove("sending");
  if (outcome !== "leaving") form.classList.remove("sending");
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (form.matches(".sending") || liveRowOf(form)?.matches(".settled")) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  submit(form, event.submitter);
});

// Someone who sends a message from a field goes on typing in it, also if that has led to another page.
if (sessionStorage.focus) document.querySelector(sessionStorage.focus)?.focus();
sessionStorage.removeItem("focus");
