// Forms, messages and small controls. Pages work through attributes: data-do, data-confirm, data-plain.
import { showHelp } from "./keys.js";
import { reviewActions, tally } from "./review.js";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function showError(text) {
  all(".toast.bad").forEach((old) => old.remove());
  const toast = Object.assign(document.createElement("div"), { className: "toast bad", role: "alert" });
  const close = Object.assign(document.createElement("button"), {
    className: "button quiet small",
    textContent: "×",
    ariaLabel: "Dismiss",
  });
  close.dataset.do = "dismiss";
  toast.append(Object.assign(document.createElement("span"), { textContent: text }), close);
  document.getElementById("toasts").append(toast);
}

// Every POST goes through htmx, so that a failure shows a message and leaves what was typed.
function enhance(root) {
  for (const form of all("form[method=post]:not([data-plain], [hx-post])", root)) {
    const attributes = {
      "hx-post": form.getAttribute("action") || location.href,
      "hx-target": "#main",
      "hx-select": "#main",
      "hx-swap": "outerHTML",
      "hx-sync": "this:drop",
    };
    if (form.dataset.confirm) attributes["hx-confirm"] = form.dataset.confirm;
    for (const [name, value] of Object.entries(attributes)) form.setAttribute(name, value);
    htmx.process(form);
  }
}

// On a phone the navigation scrolls sideways, so bring the current page's link into view.
for (const link of all("nav [aria-current=page]")) {
  const nav = link.parentElement;
  nav.scrollLeft = link.offsetLeft - nav.offsetLeft - 130;
}

const countAtLoad = parseInt(document.getElementById("inbox-count").textContent) || 0;
enhance(document);
tally();
htmx.on("htmx:afterSettle", () => {
  enhance(document);
  tally();
  const count = document.getElementById("inbox-count").textContent;
  const arrived = document.getElementById("arrived");
  if (arrived && (parseInt(count) || 0) !== countAtLoad) {
    // A list that someone may be reading is never changed under them.
    if (document.querySelector("[data-item], input:focus")) arrived.hidden = false;
    else location.reload();
  }
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\+?\) /, "");
});

// Signing in again in another tab changes the CSRF token.
htmx.on("htmx:configRequest", ({ detail }) => {
  const token = document.cookie.match(/(?:^|; )memoryhub_csrf=(\w+)/)?.[1];
  if (token && detail.verb === "post") detail.parameters.csrfmiddlewaretoken = token;
  // htmx misses a button that stands outside its form.
  const button = detail.triggeringEvent?.submitter;
  if (button?.name) detail.parameters[button.name] = button.value;
});
htmx.on("htmx:responseError", ({ detail: { xhr, elt } }) => {
  const plain = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  if (elt.closest("[data-quiet]")) return;
  if (plain) showError(xhr.responseText);
  else showError(`The server answered ${xhr.status}. Nothing that you typed is lost.`);
});
htmx.on("htmx:sendError", ({ detail: { elt } }) => {
  if (elt.closest("[data-quiet]")) return;
  showError("The server cannot be reached. Nothing that you typed is lost; try again.");
});

const actions = {
  ...reviewActions,
  cancel(button) {
    button.closest("[data-item]")?.focus();
    button.closest(".in-place").replaceChildren();
  },
  help: showHelp,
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
