// The proposal page: a running tally, and a preview that follows the choices.
const all = (selector) => [...document.querySelectorAll(selector)];
let timer;

export function tally() {
  const counter = document.getElementById("tally");
  if (!counter) return;
  const chosen = all(".hunk [name^=choice-]:checked");
  const accepted = chosen.filter((radio) => radio.value !== "reject").length;
  counter.textContent = `${accepted} of ${chosen.length} accepted`;
  const verb = document.getElementById("verb");
  if (accepted) verb.textContent = "Apply";
  else if (chosen.length) verb.textContent = "Reject all";
  else verb.textContent = "Close";
}

function refresh(pause, edited) {
  const previewer = document.getElementById("previewer");
  if (edited) previewer.querySelector("input").value = edited;
  tally();
  clearTimeout(timer);
  timer = setTimeout(() => htmx.trigger(previewer, "refresh"), pause);
}

document.addEventListener("input", ({ target }) => {
  if (!target.closest(".hunk")) return;
  const editor = target.closest(".editor");
  // Someone who words a hunk themselves means to accept it.
  if (editor) target.closest(".hunk").querySelector("[value=accept]").checked = true;
  refresh(editor ? 400 : 150, editor?.dataset.hunk);
});

export const reviewActions = {
  edit(button) {
    const editor = button.closest(".hunk").querySelector(".editor");
    editor.hidden = false;
    const field = editor.querySelector("textarea");
    field.focus();
    field.setSelectionRange(field.value.length, field.value.length);
  },
  unflagged() {
    for (const radio of all(".hunk[data-unflagged] [value=accept]")) radio.checked = true;
    refresh(0);
  },
  split() {
    const isSplit = document.documentElement.toggleAttribute("data-split");
    localStorage.split = isSplit ? "yes" : "";
  },
};
