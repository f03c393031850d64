"use strict";
// The Review page keeps what staff type until it is sent. No plain key settles a ticket, since it may be the start of an answer.

const answer = document.getElementById("answer");
const drafts = [...document.querySelectorAll("[data-draft]")];
const draftKey = (name) => `draft ${document.getElementById("review").dataset.person} ${name}`;
const PAUSE_MS = 350; // A letter is a command if no other follows within this time.

// A form's drafts are deleted only once the server has said that it took them.
const wasTaken = !document.getElementById("told").hidden && !document.getElementById("refusal");
for (const key of JSON.parse(sessionStorage.getItem("submitted") ?? "[]")) if (wasTaken) localStorage.removeItem(key);
sessionStorage.removeItem("submitted");

document.addEventListener("submit", ({ target }) => {
  const keys = drafts.filter((field) => field.form === target).map((field) => draftKey(field.dataset.draft));
  sessionStorage.setItem("submitted", JSON.stringify(keys));
});

function showChoices() {
  const withNote = document.getElementById("with-note");
  if (withNote) withNote.hidden = !answer.value.trim();
  const foreseen = document.getElementById("foreseen");
  if (foreseen) foreseen.hidden = Boolean(answer.form.elements.reuse.value);
}

for (const field of drafts) {
  const key = draftKey(field.dataset.draft);
  // A text that the server has just refused is newer than any draft.
  if (!(field.value && document.getElementById("refusal"))) field.value = localStorage.getItem(key) ?? field.value;
  field.addEventListener("input", () => {
    field.value ? localStorage.setItem(key, field.value) : localStorage.removeItem(key);
    showChoices();
  });
}
showChoices();
addEventListener("load", () => answer?.value && answer.dispatchEvent(new Event("restored")));

for (const link of document.querySelectorAll("[data-ticket]:not([aria-current])")) {
  if (!localStorage.getItem(draftKey(link.dataset.ticket))) continue;
  link.append(" ", Object.assign(document.createElement("span"), { className: "tag", textContent: "unsent text" }));
}

const current = document.querySelector("a.waiting[aria-current]");
current?.parentElement.scrollTo(0, current.offsetTop - current.parentElement.clientHeight / 2);

let held = ""; // The letters that may be commands, or the start of an answer.
let timer;

function takeHeld() {
  clearTimeout(timer);
  const letters = held;
  held = "";
  return letters;
}

function obey() {
  const letters = [...takeHeld()];
  if (letters[0] === "r") return document.getElementById("rank")?.click();
  const links = [...document.querySelectorAll("a.waiting")];
  const here = links.findIndex((link) => link.hasAttribute("aria-current"));
  const there = letters.reduce((place, letter) => place + (letter === "j" ? 1 : -1), here);
  const link = links[Math.max(0, Math.min(there, links.length - 1))];
  if (link !== links[here]) link.click();
}

function startAnswer() {
  answer.focus();
  answer.setRangeText(takeHeld(), answer.value.length, answer.value.length, "end");
  answer.dispatchEvent(new Event("input"));
}

document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  if (event.key === "Escape") field?.blur();
  if (!answer || (field && field.form !== answer.form)) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    if (held) startAnswer();
    // A key that is held down must not settle one ticket after another.
    if (event.repeat || !(event.shiftKey || answer.value.trim())) return;
    return answer.form.querySelector(`button[value=${event.shiftKey ? "approve" : "answer"}]`)?.click();
  }
  const isCharacter = [...event.key].length === 1 || ["Dead", "Process"].includes(event.key);
  if (field || !isCharacter || event.ctrlKey || event.metaKey || (event.key === " " && !held)) return;
  if (/^([jk]+|r)$/.test(held + event.key)) {
    event.preventDefault();
    held = takeHeld() + event.key;
    timer = setTimeout(obey, PAUSE_MS);
    return;
  }
  if (event.key === "c" && !held) event.preventDefault();
  startAnswer(); // The browser then types the key into the box.
});
document.addEventListener("paste", ({ target }) => answer && !target.closest("input, textarea") && startAnswer());
