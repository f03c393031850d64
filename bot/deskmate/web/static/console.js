"use strict";

const csrf = document.querySelector("meta[name=csrf]").content;

function tell(text) {
  Object.assign(document.getElementById("told"), { role: "alert", textContent: text, hidden: !text, className: "fault" });
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRF"] = csrf;
  if (detail.verb === "post") tell("");
});
document.addEventListener("htmx:responseError", ({ detail }) => tell(detail.xhr.responseText));
document.addEventListener("htmx:sendError", () => tell("The server cannot be reached. Try again."));
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
// The second click of a double click sends no form. It may land on the next page, whose form the server would accept.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});
document.querySelector(".heat")?.parentElement.scrollTo(10000, 0); // To the latest week.
document.querySelector("[data-back]")?.addEventListener("click", () => (history.length > 1 ? history.back() : location.assign("/")));

// A link without #cited also opens at the marked lines. After Back or a reload, the browser keeps the reader's place.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") {
  document.getElementById("cited")?.focus({ preventScroll: true });
  document.getElementById("cited")?.scrollIntoView();
}

// A list's first box ticks all its rows, and shows whether all, some or none are ticked.
document.addEventListener("change", ({ target }) => {
  const form = target.closest("form.ticking");
  if (!form) return;
  const [all, ...boxes] = form.querySelectorAll("[type=checkbox]");
  if (target === all) for (const box of boxes) box.checked = all.checked;
  const count = boxes.filter((box) => box.checked).length;
  Object.assign(all, { checked: count === boxes.length, indeterminate: count > 0 && count < boxes.length });
  form.querySelector("#ticked").textContent = count ? `With the ${count} ticked:` : "With the ticked ones:";
});
// Enter on a box would press the form's first button, and so publish.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("form.ticking [type=checkbox]")) event.preventDefault();
});
