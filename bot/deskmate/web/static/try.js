"use strict";
// The Try it page keeps its conversation in the tab, so that it is still there after a look at a citation.

const thread = document.getElementById("trial");
const asking = document.getElementById("asking");
const question = asking.elements.question;
const writing = document.getElementById("writing");
const storageKey = `try ${location.pathname} ${csrf}`; // Another sign-in or course starts with an empty one.

function keep() {
  // What was typed into a correction is not part of the HTML until it is made the field's default.
  for (const field of thread.querySelectorAll("input, textarea")) field.defaultValue = field.value;
  for (const notice of thread.querySelectorAll("[autofocus]")) notice.removeAttribute("autofocus");
  sessionStorage.setItem(storageKey, JSON.stringify({ html: thread.innerHTML, typed: question.value, top: scrollY }));
}

function startAnew() {
  htmx.trigger(asking, "htmx:abort");
  thread.replaceChildren();
  question.focus();
}

const kept = JSON.parse(sessionStorage.getItem(storageKey));
if (kept) {
  thread.innerHTML = kept.html;
  question.value = kept.typed;
  scrollTo(0, kept.top);
}
addEventListener("pagehide", keep);
document.addEventListener("visibilitychange", keep); // A phone may discard a hidden tab without another event.

let sent = "";
asking.addEventListener("htmx:configRequest", ({ detail }) => {
  const turns = [...thread.querySelectorAll("[data-turn]")].map((exchange) => JSON.parse(exchange.dataset.turn));
  detail.parameters.earlier = JSON.stringify(turns.slice(-thread.dataset.remembered));
  sent = question.value;
  writing.textContent = "Writing the reply…";
});
asking.addEventListener("htmx:afterRequest", ({ detail }) => {
  writing.textContent = "";
  if (!detail.successful) return;
  if (question.value.startsWith(sent)) question.value = question.value.slice(sent.length);
  thread.lastElementChild.scrollIntoView();
});
question.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  asking.requestSubmit();
});
document.getElementById("anew").addEventListener("click", startAnew);
thread.addEventListener("click", ({ target }) => {
  if (!target.dataset.ask) return;
  startAnew();
  question.value = target.dataset.ask;
  asking.requestSubmit();
});
