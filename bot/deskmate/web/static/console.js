"use strict";

const csrf = document.querySelector("meta[name=csrf]").content;

function tell(text) {
  Object.assign(document.getElementById("told"), { textContent: text, hidden: !text, className: "fault" });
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
document.querySelector("[data-back]")?.addEventListener("click", () => history.back());
