"use strict";

document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  if (field && event.key === "Escape") field.blur();
  if (field && event.key === "Enter" && (event.ctrlKey || event.metaKey)) field.form.querySelector("[data-send]")?.click();
  // A key that is held down must not approve one answer after another.
  if (field || event.ctrlKey || event.metaKey || event.altKey || event.repeat || !/^[a-z]$/.test(event.key)) return;
  const target = document.querySelector(`[data-key=${event.key}]`);
  if (!target) return;
  event.preventDefault();
  target.matches("textarea") ? target.focus() : target.click();
});
