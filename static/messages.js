// Messages at the foot of the page. They stay until they are dismissed or another form is sent.
const toasts = () => document.getElementById("toasts");

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function show(text, tone) {
  toasts().querySelector(`.toast.${tone}`)?.remove();
  const toast = element("div", { className: `toast ${tone}`, role: "alert" });
  const close = element("button", { className: "button quiet small", textContent: "×", ariaLabel: "Dismiss" });
  close.dataset.do = "dismiss";
  toast.dataset.at = Date.now();
  toast.append(element("span", { textContent: text }), close);
  // The others keep their places, since the stack grows upwards.
  toasts().prepend(toast);
}

export const showError = (text) => show(text, "bad");

// A notice says why a key or a click did nothing.
export const showNotice = (text) => show(text, "warn");

// Shows the server's messages about the latest form in place of the earlier ones, and returns their text.
export function showAnswer(page) {
  const fresh = [...page.querySelectorAll(".toast")];
  toasts().append(...fresh);
  return fresh.map((toast) => toast.querySelector("span").textContent).join(" ");
}

// An earlier Undo must not be taken for that of a later decision.
export function clearAnswers() {
  for (const toast of toasts().querySelectorAll(".toast:not(.bad, .warn)")) toast.remove();
}

export function clearProblems({ olderThan = 0 } = {}) {
  for (const toast of toasts().querySelectorAll(".toast:is(.bad, .warn)")) {
    if (Date.now() - toast.dataset.at >= olderThan) toast.remove();
  }
}
