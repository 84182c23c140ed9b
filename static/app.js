// Small controls. Pages work through attributes: data-do, data-confirm, data-plain, data-live, data-refreshes.
import { csrfToken, errorText, UNREACHABLE } from "./forms.js";
import { showHelp } from "./keys.js";
import { showWaiting } from "./live.js";
import { showError } from "./messages.js";
import { inTurn } from "./redraw.js";
import { reviewActions, tally } from "./review.js";
import { holdStill } from "./steady.js";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// On a phone the navigation scrolls sideways, so bring the current page's link into view.
for (const link of all("nav [aria-current=page]")) {
  const nav = link.parentElement;
  nav.scrollLeft = link.offsetLeft - nav.offsetLeft - 130;
}

function showCounts() {
  tally();
  const count = document.getElementById("inbox-count").textContent;
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\+?\) /, "");
}
showCounts();
document.addEventListener("redrawn", showCounts);
htmx.on("htmx:afterSettle", showCounts);

let release = null;
htmx.on("htmx:beforeSwap", () => (release = holdStill()));
htmx.on("htmx:afterSwap", () => {
  release?.();
  release = null;
});

// htmx sends only polls and previews. A preview is not a submit, so it goes without the form's id.
htmx.on("htmx:configRequest", ({ detail }) => {
  delete detail.parameters.form_id;
  if (csrfToken() && detail.verb === "post") detail.parameters.csrfmiddlewaretoken = csrfToken();
});
// An editor that is open already may hold a draft, so it is not fetched again.
htmx.on("htmx:beforeRequest", (event) => {
  const editor = event.detail.target.matches(".in-place") && event.detail.target.querySelector("textarea");
  if (!editor) return;
  event.preventDefault();
  editor.focus();
});
htmx.on("htmx:responseError", ({ detail: { xhr, elt } }) => {
  if (elt.closest("[data-quiet]")) return;
  showError(errorText(xhr.status, xhr.getResponseHeader("Content-Type"), xhr.responseText));
});
htmx.on("htmx:sendError", ({ detail: { elt } }) => {
  if (!elt.closest("[data-quiet]")) showError(UNREACHABLE);
});

const actions = {
  ...reviewActions,
  cancel(button) {
    button.closest("[data-item]")?.focus();
    button.closest(".in-place").replaceChildren();
  },
  help: showHelp,
  showWaiting: () => inTurn(showWaiting).catch(() => showError(UNREACHABLE)),
  dismiss: (button) => button.closest(".toast").remove(),
  close(button) {
    button.closest("details").open = false;
  },
  addRow(button) {
    const blank = button.closest("[data-rows]").querySelector("template");
    blank.before(blank.content.cloneNode(true));
    blank.previousElementSibling.querySelector("input").focus();
  },
  removeRow(button) {
    const { form } = button;
    button.closest("[data-row]").remove();
    form.dispatchEvent(new Event("input"));
  },
  theme() {
    const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const currentTheme = localStorage.theme ?? systemTheme;
    const nextTheme = currentTheme === "dark" ? "light" : "dark";
    localStorage.theme = nextTheme;
    document.documentElement.dataset.theme = nextTheme;
  },
  async copy(button) {
    const source = button.closest(".snippet").querySelector("pre");
    getSelection().selectAllChildren(source);
    await navigator.clipboard?.writeText(source.textContent);
    button.textContent = navigator.clipboard ? "Copied" : "Selected";
  },
};

document.addEventListener("click", ({ target }) => {
  for (const menu of all("details.menu[open]")) {
    if (!menu.contains(target)) menu.open = false;
  }
  const button = target.closest("[data-do]");
  if (button) actions[button.dataset.do]?.(button);
});
document.addEventListener("change", ({ target }) => {
  if (target.matches("select, [type=date]")) target.closest("[data-submit-on-change]")?.requestSubmit();
  if (target.dataset.selectAll) {
    for (const box of all(target.dataset.selectAll)) box.checked = target.checked;
  }
});
// Once a field is edited, the button that it names says so.
document.addEventListener("input", ({ target }) => {
  const label = target.dataset.relabels && document.querySelector(target.dataset.relabels);
  if (!label) return;
  label.dataset.unedited ??= label.textContent;
  label.textContent = target.value === target.defaultValue ? label.dataset.unedited : target.dataset.label;
});
document.addEventListener("dragover", (event) => {
  if (event.target.closest?.(".drop")) event.preventDefault();
});
document.addEventListener("drop", (event) => {
  const input = event.target.closest?.(".drop")?.querySelector("input");
  if (!input) return;
  event.preventDefault();
  const { files, items } = event.dataTransfer;
  const isOneFile = files.length === 1 && !items[0].webkitGetAsEntry()?.isDirectory;
  if (isOneFile) input.files = files;
  else showError("Drop one file. A folder, or several files, go in a zip.");
});

function focusFirstField({ target }) {
  if (target.open) target.querySelector("[data-first]")?.focus();
}
// A toggle event does not bubble, so it is caught on its way down.
document.addEventListener("toggle", focusFirstField, true);
