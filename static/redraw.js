// Brings a page up to date without loading it again. A field that has the focus or a draft is never replaced.
import { holdCursor } from "./cursor.js";
import { steadily } from "./steady.js";

const FIELDS = "textarea, select, input:not([type=hidden])";

export const isTextField = (field) => field.matches("textarea, select, input:not([type=radio], [type=checkbox])");
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function isEdited(field) {
  if (field.matches("[type=radio], [type=checkbox]")) return field.checked !== field.defaultChecked;
  if (field.matches("select")) {
    const initial = [...field.options].findIndex((option) => option.defaultSelected);
    return field.options.length > 0 && field.selectedIndex !== Math.max(initial, 0);
  }
  return field.value !== field.defaultValue;
}

const isInUse = (field) => isEdited(field) || (field === document.activeElement && isTextField(field));
const within = (node, selector) => [node, ...node.querySelectorAll(selector)].filter((each) => each.matches(selector));

export const hasFieldInUse = (node) => within(node, FIELDS).some(isInUse);

// What a node shows, apart from what differs each time that it is drawn or used.
function appearance(node) {
  const copy = node.cloneNode(true);
  for (const input of copy.querySelectorAll("[name=csrfmiddlewaretoken], [name=form_id]")) input.remove();
  for (const item of within(copy, ".current")) item.classList.remove("current");
  for (const fold of within(copy, "details:not(.menu)")) fold.open = false;
  return copy.outerHTML;
}

const identity = (node) => node.id || [node.tagName, node.classList[0], node.getAttribute("action")].join(" ");

// `sent` is the form that has just been sent. What was typed in it is no longer a draft.
function merge(old, fresh, sent) {
  const isDraft = (field) => field.form !== sent && isInUse(field);
  const drafts = within(old, FIELDS).filter(isDraft);
  const editors = within(old, ".in-place form").filter((form) => form !== sent);
  const holdsSent = sent && (old.contains(sent) || within(old, FIELDS).some((field) => field.form === sent));
  // A form with a draft also keeps its version, so the server can tell what the draft was based on.
  if (old.matches("[data-live]") || drafts.includes(old) || (old.matches("form") && drafts.length)) return;
  if (old.matches(".in-place") && editors.length) return;
  if (drafts.length || editors.length || old.querySelector("[data-live], [data-item]")) {
    mergeChildren(old, fresh, sent);
  } else if (holdsSent || appearance(old) !== appearance(fresh)) {
    old.replaceWith(fresh);
  }
}

function mergeChildren(old, fresh, sent) {
  const unmatched = [...old.children];
  for (const text of [...old.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE)) text.remove();
  // Nodes that stay are never moved, since that would take the focus from them.
  let previous = null;
  for (const node of [...fresh.childNodes]) {
    const at = node.tagName ? unmatched.findIndex((child) => identity(child) === identity(node)) : -1;
    if (at < 0) {
      old.insertBefore(node, previous ? previous.nextSibling : old.firstChild);
      previous = node;
    } else {
      const [match] = unmatched.splice(at, 1);
      merge(match, node, sent);
      previous = match.isConnected ? match : node;
    }
  }
  for (const gone of unmatched) {
    const hasDraft = within(gone, FIELDS).some((field) => field.form !== sent && isTextField(field) && isInUse(field));
    if (!hasDraft) gone.remove();
  }
}

// Describes the focused field so that its counterpart can be found in a page that is drawn anew.
export function focusedField() {
  const field = document.activeElement;
  if (!field.name || !isTextField(field) || field.closest(".in-place, .menu, [data-live]")) return "";
  return `#main ${field.tagName}[name="${CSS.escape(field.name)}"]`;
}

export function redraw(page, sent = null) {
  const main = document.getElementById("main");
  const focused = focusedField();
  const restoreCursor = holdCursor();
  // An answer to an earlier poll would undo this, or add its messages a second time.
  for (const poller of main.querySelectorAll("[hx-trigger^=every]")) htmx.trigger(poller, "htmx:abort");
  steadily(() => mergeChildren(main, page.getElementById("main"), sent));
  restoreCursor();
  // Without the focus, the next letters that are typed would be shortcuts.
  if (focused && document.activeElement === document.body) {
    document.querySelector(focused)?.focus({ preventScroll: true });
  }
  htmx.process(main);
  document.dispatchEvent(new Event("redrawn"));
}

export function request(url, options) {
  return fetch(url, { ...options, headers: { "HX-Request": "true", "HX-Current-URL": location.href } });
}

// Runs `work` again and again while the page is visible. A failure is left to the next round.
export function every(milliseconds, work) {
  async function round() {
    if (!document.hidden) await work().catch(() => {});
    setTimeout(round, milliseconds);
  }
  setTimeout(round, milliseconds);
}

// Requests that change the page go one at a time, so that their answers are shown in order.
let queue = Promise.resolve();

export function inTurn(work) {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}

export async function fetchPage() {
  const response = await request(location.href);
  return response.status === 200 ? parse(await response.text()) : null;
}

async function refresh() {
  const page = await fetchPage();
  if (page) redraw(page);
}

if (document.querySelector("[data-refreshes]")) every(2000, () => inTurn(refresh));
